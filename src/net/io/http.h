/*
 * HTTP/1 messages. What passes through is parsed and written anew, with framing of our own, so that
 * the two ends cannot disagree on where a message stops.
 */
#pragma once

#include <http_parser.h>

#include "base/error.h"
#include "net/io/stream.h"
#include "policy/destination.h"

typedef struct {
    GString *name, *value;
} fp_http_field;

typedef enum {
    FP_BODY_NONE,
    FP_BODY_SIZED,
    FP_BODY_CHUNKED,
    FP_BODY_UNTIL_CLOSE,
} fp_framing;

typedef struct {
    const char *method; /* NULL in a response */
    unsigned status;
    GString *line;  /* the target, or the reason */
    GArray *fields; /* of fp_http_field, without those that concern one connection */
    fp_framing framing;
    uint64_t unread; /* of a sized body */
    bool is_old;     /* HTTP/1.0 */
    bool keeps_alive, expects_continue;
    char *upgrade; /* the protocol that it asks for or switches to, or NULL */
    http_parser parser;
} fp_http;

fp_http *fp_http_new(void);
void fp_http_free(fp_http *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_http, fp_http_free)

/* These read up to the body. The second skips interim answers, except one that switches. */
fp_http *fp_http_read_request(fp_stream *from, fp_error *err);
fp_http *fp_http_read_response(fp_stream *from, const char *method, fp_error *err);

/* Appends the next piece of the body, which may be empty. Returns whether more follows, or -1. */
int fp_http_read_body(fp_http *message, fp_stream *from, GString *into);

/* The value of the first field of this name, or NULL. */
const char *fp_http_get(const fp_http *message, const char *name);
size_t fp_http_count(const fp_http *message, const char *name);
void fp_http_add(fp_http *message, const char *name, const char *value);

/* Replaces every field of this name; NULL only removes. */
void fp_http_set(fp_http *message, const char *name, const char *value);

bool fp_http_is_token(const char *text, size_t size);
bool fp_http_is_field_value(const char *text, size_t size);

/* Whether a field concerns one connection or the framing, and so is never passed on. */
bool fp_http_is_hop_field(const char *name);

/* These append to what the stream has yet to send. An empty piece is left out. */
void fp_http_put_head(fp_stream *to, const fp_http *message, fp_framing framing, bool closes);
void fp_http_put_piece(fp_stream *to, const GString *piece, fp_framing framing, bool is_last);

typedef struct {
    bool is_secure;
    fp_destination destination;
    fp_destination_text authority; /* for Host */
    const char *rest;              /* the path and what follows, within the text */
} fp_url;

int fp_url_parse(const char *text, fp_url *url, fp_error *err);

/* What its certificate must name. */
const char *fp_url_server_name(const fp_url *url);

/* Points a request at the URL, as a server wants it or as another proxy does. */
void fp_http_aim(fp_http *request, const fp_url *url, bool at_proxy);
