/* What the providers that speak HTTP share: when a request is repeated, and how a refusal reads. */
#pragma once

#include "base/http_client.h"
#include "services/service.h"

/*
 * After try number `attempt`, for which fp_http_send gave `status`: pauses and returns true if
 * there is to be another. A request that is not `repeatable` gets one only if the service has not
 * acted on it.
 */
bool fp_api_should_retry(const fp_http_request *request, bool repeatable, unsigned attempt,
                         int status, const fp_http_reply *reply, const fp_error *err);

/* After the last try: fails unless the reply is a success. No secret gets into the message. */
int fp_api_conclude(const fp_service *service, const char *shown, int status,
                    const fp_http_reply *reply, fp_error *err);

/* Whether it is short and needs no escaping in a host name, a path, a query or a header. */
bool fp_api_is_identifier(const char *text);

static inline const char *fp_api_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline json_t *fp_api_parse(const fp_http_reply *reply)
{
    fp_error ignored;
    const GString *body = reply->body;
    return fp_json_check_weight(body->str, body->len, &ignored) < 0
               ? NULL
               : json_loadb(body->str, body->len, 0, NULL);
}
