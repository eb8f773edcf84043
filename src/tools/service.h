/* A tool's request to a service that the administrator named: a callback, or a search engine. */
#pragma once

#include "base/http_client.h"
#include "core/tool.h"

typedef struct {
    const char *name; /* for messages */
    const char *url;
    const char *secret;        /* the name of one of the administrator's, or NULL */
    const char *secret_header; /* what comes before its value, such as "Authorization: Bearer " */
    double timeout_s;
    bool from_inside; /* code in a sandbox may ask it, whatever its network rules allow */
} fp_service;

/* Whether the URL is sound, and the secret may go there. */
int fp_service_check(const fp_service *service, fp_error *err);

/*
 * Posts `body`, or with NULL gets. Any status is success. `*answer` gets the reply if that is JSON,
 * without the secret. Returns the status, or -1.
 */
int fp_service_ask(fp_call *call, const fp_service *service, const json_t *body, json_t **answer,
                   fp_error *err);

/* JSON that a sandbox or a service wrote, within the bounds of a call's arguments; or NULL. */
json_t *fp_parse_answer(const GString *text, fp_error *err);
