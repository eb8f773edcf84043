/*
 * How code inside a sandbox calls a tool, as that sandbox's agent. It is HTTP/1.1 at the proxy's
 * port, which every sandbox has anyway, so a sandbox that calls nothing pays nothing for it.
 *
 *   POST /v1/tools/NAME HTTP/1.1     to 127.0.0.1:FP_PROXY_PORT, with just this path as the target
 *   Forkpen-Call: 1                  which no web page can add
 *   Content-Length: N
 *
 *   {arguments}                      `sandbox` may be left out
 *
 * The answer has status 200 and the envelope, whether or not that is `ok`, and the server then
 * closes the connection. Any other status has a line of text. Closing early cancels the call.
 */
#pragma once

#include <stddef.h>

#define FP_CALL_PATH "/v1/tools/"
#define FP_CALL_HEADER "Forkpen-Call"
#define FP_CALL_FOLDER "/run/forkpen/bin" /* on the sandbox's PATH */
#define FP_CALL_PROGRAM FP_CALL_FOLDER "/forkpen"

enum {
    FP_CALL_MAX_BYTES = 4 << 20, /* of the arguments */
    FP_CALL_MOST_AT_ONCE = 8,    /* in one sandbox, which also bounds calls within calls */
    FP_CALL_MOST_A_SECOND = 200, /* more than that wait their turn */
};

/*
 * The caller's side, in call/request.c, which needs only libc. Returns the answer's status, and its
 * body with a NUL after it, to free(); or -1 with errno set.
 */
int fp_call_request(const char *tool, const char *arguments, size_t size, char **body,
                    size_t *body_size);
