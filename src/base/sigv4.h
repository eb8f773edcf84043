/* AWS Signature Version 4, for any service. Pure. */
#pragma once

#include <glib.h>
#include <time.h>

#define FP_SIGV4_UNSIGNED "UNSIGNED-PAYLOAD"

typedef struct {
    const char *access_key, *secret_key;
    const char *session_token; /* or NULL */
    const char *region;
    const char *service; /* "s3" has rules of its own, which are followed */
} fp_sigv4_signer;

typedef struct {
    const char *method;
    /* As it is sent: escaped with fp_sigv4_escape, and with no `.` or `..` to be resolved. */
    const char *url;
    const char *const *headers; /* "Name: value", each name once; or NULL. All are signed */
    const void *body;
    size_t body_size;
    const char *body_hash; /* in place of the body: its SHA-256 in hex, or FP_SIGV4_UNSIGNED */
    time_t time;           /* 0 for now */
} fp_sigv4_request;

/* All but RFC 3986's unreserved characters, and the slashes of a path. */
char *fp_sigv4_escape(const char *text, gboolean is_path);

/* The headers to send: the request's own, `Host` and the signature's. NULL for a bad URL. */
GStrv fp_sigv4_sign(const fp_sigv4_signer *signer, const fp_sigv4_request *request);

/* The URL with the signature in its query. Its user must send the request's headers too. */
char *fp_sigv4_presign(const fp_sigv4_signer *signer, const fp_sigv4_request *request,
                       unsigned lifetime_s);
