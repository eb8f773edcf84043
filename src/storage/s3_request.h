/* One signed request to S3, and what its answer means. */
#pragma once

#include "base/http_client.h"
#include "services/service.h"

typedef struct {
    const char *key;      /* NULL for the bucket */
    const char *query;    /* escaped, or NULL */
    fp_http_request http; /* of this the method, the headers, and the body or `write` */
} fp_s3_request;

/* Any status but 2xx and 304 fails. Without `write`, it is tried again while that may help. */
int fp_s3_send(const fp_service *target, fp_http_client *client, fp_s3_request request,
               fp_http_reply *reply, fp_error *err);

/* After a failed attempt with `write`: pauses and returns true if another may help. */
bool fp_s3_should_retry(const fp_http_request *http, unsigned attempt, const fp_http_reply *reply,
                        const fp_error *err);

/* A key as the bucket has it. */
char *fp_s3_full_key(const fp_service *target, const char *key);

/* The elements of an answer: text by name, and under "Contents" an array of the same. */
json_t *fp_s3_parse(const GString *xml);

static inline const char *fp_s3_text(const json_t *parsed, const char *name)
{
    const char *text = json_string_value(json_object_get(parsed, name));
    return text ? text : "";
}
