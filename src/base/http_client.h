/*
 * The server's own requests, to services that an operator configured. What a sandbox or an agent
 * addresses goes through net/ instead. No redirect is followed and no .netrc is read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/json.h"

/* Keeps connections open between requests. One thread uses it at a time. */
typedef struct fp_http_client fp_http_client;

fp_http_client *fp_http_client_new(void);
void fp_http_client_free(fp_http_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_http_client, fp_http_client_free)

typedef bool fp_address_filter(const struct sockaddr *to);

typedef struct {
    const char *service; /* for messages, such as "the Docker engine". They never show the URL */
    const char *method;  /* NULL for GET */
    const char *url;
    const char *unix_socket;    /* or NULL */
    const char *const *headers; /* "Name: value", or NULL */

    /* At most one kind of body. `read` returns a count, 0 at the end, or -1. */
    const json_t *json;
    const void *body;
    ssize_t (*read)(void *context, void *buffer, size_t size);
    int64_t body_size; /* with `read`, -1 sends it in chunks */

    /* If set, gets the body of a 2xx reply as it comes, and returns false to give up. */
    bool (*write)(void *context, const void *data, size_t size);
    /* Or NULL: gets each line of the reply's head, the empty one included. */
    void (*header)(void *context, const char *line, size_t size);
    bool (*is_cancelled)(void *context); /* or NULL; asked at least once a second */
    void *context;

    size_t max_reply; /* for a body that is kept; 0 for 64 MiB */
    double timeout_s; /* for all of it; 0 for none */
    double stall_s;   /* with no byte moving; 0 for none */
    /* For a server close by, known only by its key: "sha256//BASE64". No proxy is used. */
    const char *pinned_key;
    /* Or NULL: asked about each address just before it is connected to. No proxy is used. */
    fp_address_filter *may_connect;
} fp_http_request;

typedef struct {
    long status;
    GHashTable *headers; /* by lower-case name */
    GString *body;
    bool may_have_arrived; /* after a failure: the service may have acted on the request */
} fp_http_reply;

void fp_http_reply_clear(fp_http_reply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_http_reply, fp_http_reply_clear)

/*
 * Any status is success. `client` may be NULL. `reply` is zeroed or an earlier one. A POST is sent
 * once at most.
 */
int fp_http_send(fp_http_client *client, const fp_http_request *request, fp_http_reply *reply,
                 fp_error *err);

/*
 * For a request that is safe to repeat, and has no `read` or `write`: up to `attempts` tries, with
 * growing pauses or as Retry-After says, while it fails in transit or with 408, 429 or a 5xx.
 */
int fp_http_send_patiently(fp_http_client *client, const fp_http_request *request,
                           unsigned attempts, fp_http_reply *reply, fp_error *err);

/* That pause, for a caller's own loop. False if it was cancelled, or the server is leaving. */
bool fp_http_pause(const fp_http_request *request, unsigned attempt, const fp_http_reply *reply);

/* The same for a pause of the caller's choice. */
bool fp_http_wait(const fp_http_request *request, double seconds);

/* The seconds that Retry-After gives as a number or a date; else 0. */
double fp_http_retry_after(const fp_http_reply *reply);

static inline bool fp_http_may_pass(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}

static inline bool fp_http_succeeded(const fp_http_reply *reply)
{
    return reply->status / 100 == 2;
}
