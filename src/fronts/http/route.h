/*
 * What a route is, and what it receives. Each connection has a thread, so a route may block. Before
 * one is called, Host and Origin have been checked, and the token too unless the route is public.
 */
#pragma once

#include "tenants/tokens.h"

typedef struct fp_http_route fp_http_route;

typedef struct {
    const fp_http_route *route;
    const char *method;
    const char *path;   /* decoded */
    const char *target; /* the path and the query, as they were sent */
    const char *rest;   /* what the route's `*` stands for, decoded */
    GString *body;
    fp_access access;   /* its caller's `connection` is the socket */
    int closing;        /* readable once the listener is stopping */
    bool stream_failed; /* set by a stream, so that its end does not look like the real one */
    void *state;        /* the route's own, freed with the request */
    void (*free_state)(void *state);
    struct fp_http_exchange *exchange;
} fp_http_request;

struct fp_http_route {
    const char *method; /* NULL for any */
    const char *path;   /* may end in `*` */
    void (*answer)(fp_http_request *request);
    size_t max_body;
    bool is_public;
    /* For a route that takes its body in pieces, and leaves `body` empty. `begin` may refuse. */
    void (*begin)(fp_http_request *request);
    void (*take_body)(fp_http_request *request, const char *data, size_t size);
    /* The rest are for another product's API, and may be NULL. This one stands in for `path`. */
    bool (*claims)(const fp_http_request *request);
    /* In place of the check for a bearer token. Returns 0, or the status with which to refuse. */
    unsigned (*admit)(fp_http_request *request, fp_error *err);
    void (*refuse)(fp_http_request *request, unsigned status, const fp_error *err);
    /* The listener that had this `closing` has ended: let go of what outlived its requests. */
    void (*forget)(int closing);
    /* It also answers one label below the server's names, where any page may call it. */
    bool takes_subdomains;
};

/* Checks who is calling. Returns 0, or the status with which to refuse. */
typedef unsigned fp_http_admission(fp_http_request *request, fp_error *err);

/* Every route, in routes.c; ends with NULL. */
extern const fp_http_route *const fp_http_routes[];

/* NULL if there is none. */
const char *fp_http_header(const fp_http_request *request, const char *name);
const char *fp_http_query(const fp_http_request *request, const char *name);

/* Headers that begin so are between servers, and may hold a cluster's password. */
#define FP_OWN_HEADERS "Forkpen-"

/* All but those, so that none is passed on; in the order in which they were sent. */
void fp_http_each_header(const fp_http_request *request,
                         void (*each)(void *context, const char *name, const char *value),
                         void *context);

/* These fill in `access`, and return as a route's `admit` does. `front` is for the ledger. */
unsigned fp_http_admit_bearer(fp_http_request *request, const char *front, fp_error *err);
unsigned fp_http_admit(fp_http_request *request, const char *front, const char *token,
                       fp_error *err);
unsigned fp_http_admit_id(fp_http_request *request, const char *front, const char *id,
                          fp_error *err);

/* For a caller who has proved in another way that it is the administrator. */
void fp_http_admit_administrator(fp_http_request *request, const char *front);

/* Calls a tool, and takes over `args`. Gives its result, or NULL with its error. */
json_t *fp_http_call(fp_http_request *request, const char *tool, json_t *args, fp_error *err);

/* The same for `sandbox_create`, for a client that would never hear of one that failed to start. */
json_t *fp_http_create_sandbox(fp_http_request *request, json_t *args, fp_error *err);

/* The result or the error of an envelope. */
json_t *fp_http_result(const json_t *envelope, fp_error *err);

/* The listener's. */
unsigned fp_http_code_slots(const fp_http_request *request);

/* For a request that lasts: whether its token has neither expired nor been revoked since. */
bool fp_http_token_stands(const fp_http_request *request);

/* The status that goes with an error's code. */
unsigned fp_http_status_for(const char *code);

/* A route calls one of these once. */
void fp_http_reply(fp_http_request *request, unsigned status, const char *type, const char *data,
                   size_t size);
void fp_http_reply_json(fp_http_request *request, unsigned status, json_t *value);
void fp_http_reply_envelope(fp_http_request *request, json_t *envelope);
void fp_http_refuse(fp_http_request *request, unsigned status, const fp_error *err);

/* `next` blocks until it has appended more, and returns false with the last of it. */
typedef struct {
    bool (*next)(void *context, GString *out);
    void (*release)(void *context); /* or NULL */
    void *context;
} fp_http_stream;
void fp_http_reply_stream(fp_http_request *request, const char *type, fp_http_stream stream);

/* Call these after one of those. The first replaces a header of that name. */
void fp_http_set_header(fp_http_request *request, const char *name, const char *value);
void fp_http_add_header(fp_http_request *request, const char *name, const char *value);
void fp_http_set_status(fp_http_request *request, unsigned status);
