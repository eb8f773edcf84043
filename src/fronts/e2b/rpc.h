/* The Connect protocol with JSON messages, in which the SDKs speak to E2B's daemon. */
#pragma once

#include "fronts/e2b/visit.h"

/* A unary method gives its answer. */
typedef json_t *fp_rpc_unary(fp_e2b_visit *visit, json_t *message, fp_error *err);

typedef struct {
    /*
     * Appends frames, waiting for them until `until`. Returns 1 if more may follow, 0 after the
     * last, FP_RPC_TOO_LATE, or -1.
     */
    int (*next)(fp_e2b_visit *visit, gint64 until, GString *out, fp_error *err);
    const char *keepalive; /* the message to send in a long silence */
} fp_rpc_stream;

enum {
    FP_RPC_TOO_LATE = -2
};

/* A streaming one appends its first message. */
typedef const fp_rpc_stream *fp_rpc_streaming(fp_e2b_visit *visit, json_t *message, GString *out,
                                              fp_error *err);

void fp_rpc_answer_unary(fp_e2b_visit *visit, fp_rpc_unary *method);
void fp_rpc_answer_stream(fp_e2b_visit *visit, fp_rpc_streaming *method);

/* Takes over the message. */
void fp_rpc_put(GString *out, json_t *message);

/* The frame that ends a stream. With a `status` below 0, `err` is its error. */
void fp_rpc_put_end(const fp_e2b_visit *visit, GString *out, int status, fp_error *err);

/* Parses the frame at `*offset` and moves past it. Returns 1, 0 if it is not whole yet, or -1. */
int fp_rpc_take(const GString *frames, size_t *offset, json_t **message, fp_error *err);

/* How long the caller gives the call, or 0. */
double fp_rpc_timeout_s(const fp_http_request *request);

#define FP_RPC_STREAM_TYPE "application/connect+json"

fp_rpc_streaming fp_envd_start, fp_envd_connect, fp_envd_watch;
fp_rpc_unary fp_envd_list, fp_envd_update, fp_envd_send_input, fp_envd_send_signal,
    fp_envd_close_stdin;
fp_rpc_unary fp_envd_stat, fp_envd_list_folder, fp_envd_make_folder, fp_envd_move, fp_envd_remove;
fp_rpc_unary fp_envd_create_watcher, fp_envd_poll_watcher, fp_envd_remove_watcher;
