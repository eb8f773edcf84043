/* The HTTP server. It lives in forkpend for as long as the command that started it. */
#pragma once

#include "fronts/http/route.h"

#define FP_DEFAULT_ADDRESS "127.0.0.1:7375"

typedef struct {
    const char *address;
    const fp_caller *operator; /* lends callers its environment and umask; outlives the listener */
    const char *const *hosts;  /* more names that it may be called by, in lower case; or NULL */
    const char *tls_certificate,
        *tls_key;          /* PEM text, both or neither; they outlive the listener */
    const char *own_token; /* the administrator's, stored nowhere and good only here; or NULL */
    unsigned code_slots; /* how many of /run_code's requests run at once; 0 for one per processor */
    /* Or NULL: stands around the usual check, and may give the request another route. */
    unsigned (*admit)(fp_http_request *request, fp_http_admission *as_usual, fp_error *err);
    unsigned draining_status; /* 0 for 503 */
} fp_listener_request;

typedef struct fp_listener fp_listener;

fp_listener *fp_listener_start(const fp_listener_request *request, fp_error *err);

/* Such as "http://127.0.0.1:7375". */
const char *fp_listener_url(const fp_listener *listener);

/* Takes no more calls, and waits until those under way have ended, `deadline`, or `fd` is readable.
 */
void fp_listener_drain(fp_listener *listener, gint64 deadline, int fd);

/* Closes every connection, which ends the calls under way. */
void fp_listener_stop(fp_listener *listener);
