/* One signed request to S3, and what its answer means. */
#pragma once

#include "base/http_client.h"
#include "services/service.h"

enum {
    FP_S3_ATTEMPTS = 4
};

typedef struct {
    const char *key;      /* NULL for the bucket */
    const char *query;    /* escaped, or NULL */
    fp_http_request http; /* of this the method, the headers, and the body or `write` */
} fp_s3_request;

/* Any status but 2xx and 304 fails. Without `write`, it is tried again while that may help. */
int fp_s3_send(const fp_service *target, fp_http_client *client, fp_s3_request request,
               fp_http_reply *reply, fp_error *err);

/* A key as the bucket has it. */
char *fp_s3_full_key(const fp_service *target, const char *key);

/* The elements of an answer: text by name, and under "Contents" an array of the same. */
json_t *fp_s3_parse(const GString *xml);

static inline const char *fp_s3_text(const json_t *parsed, const char *name)
{
    const char *text = json_string_value(json_object_get(parsed, name));
    return text ? text : "";
}
