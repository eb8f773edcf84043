/* Requests to a Docker engine, over its unix socket. */
#pragma once

#include "base/http_client.h"

#define FP_DOCKER_SHOWN "the Docker engine"

typedef struct {
    char *socket;
    char prefix[16]; /* of each path: the newest version of the API that both sides know */
} fp_engine;

/* Finds it by a provider's configuration. The caller frees `socket`, also after a failure. */
int fp_engine_open(const json_t *config, fp_engine *engine, fp_error *err);

/*
 * `request.url` is a path. Returns the status, or -1. One that is no success also fills `err`, with
 * "cannot <action>" and the engine's words. `reply` may be NULL.
 */
long fp_engine_send(const fp_engine *engine, fp_http_request request, const char *action,
                    fp_http_reply *reply, fp_error *err);

/* The same, where only success with a JSON object will do. */
json_t *fp_engine_ask(const fp_engine *engine, fp_http_request request, const char *action,
                      fp_error *err);

/* The same for a pull or a build, whose failure comes in the last lines of a success. */
int fp_engine_follow(const fp_engine *engine, fp_http_request request, const char *action,
                     fp_error *err);

/* Sends the tar in `file` as the body of `request`. */
void fp_engine_enclose(fp_http_request *request, int *file);
