#include "providers/remote/api.h"

#include "services/fields.h"

enum {
    MOST_ATTEMPTS = 4,
    LONGEST_PAUSE_S = 5,
};

bool fp_api_should_retry(const fp_http_request *request, bool repeatable, unsigned attempt,
                         int status, const fp_http_reply *reply, const fp_error *err)
{
    bool may_pass = status < 0
                        ? err->code == FP_UNAVAILABLE && (repeatable || !reply->may_have_arrived)
                        : reply->status == 429 || (repeatable && reply->status >= 500);
    if (!may_pass || attempt >= MOST_ATTEMPTS)
        return false;
    double pause_s =
        MAX(fp_http_retry_after(reply), 0.05 * (1U << attempt) * g_random_double_range(1, 1.5));
    return fp_http_wait(request, MIN(pause_s, LONGEST_PAUSE_S));
}

/* AWS quotes the request that it could not verify, with its session token. */
static char *reason_in(const fp_service *service, const fp_http_reply *reply)
{
    g_autoptr(json_t) body = fp_api_parse(reply);
    const char *message = fp_api_text(body, "message");
    g_autoptr(GString) reason = g_string_new(message ? message : fp_api_text(body, "Message"));
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(service->kind, i)); i++)
        if (field->secret && fp_service_text(service, field->name))
            g_string_replace(reason, fp_service_text(service, field->name), "...", 0);
    return g_strdup_printf("HTTP %ld%s%.*s", reply->status, reason->len ? ": " : "",
                           (int)MIN(strcspn(reason->str, "\r\n"), 200), reason->str);
}

int fp_api_conclude(const fp_service *service, const char *shown, int status,
                    const fp_http_reply *reply, fp_error *err)
{
    if (status < 0 || fp_http_succeeded(reply))
        return status;
    g_autofree char *reason = reason_in(service, reply);
    switch (reply->status) {
    case 400:
        return fp_fail(err, FP_INVALID_ARGS, "%s rejected the request (%s); check %s's settings",
                       shown, reason, service->name);
    case 401:
    case 403:
        return fp_fail(err, FP_DENIED,
                       "%s refused the credentials (%s); renew them with `forkpen provider add`",
                       shown, reason);
    case 402:
        return fp_fail_for_now(err, 60, FP_FULL, "the account's quota at %s is used up (%s)", shown,
                               reason);
    case 404:
        return fp_fail(err, FP_NOT_FOUND, "%s does not have what was asked for (%s)", shown,
                       reason);
    case 429:
        return fp_fail_for_now(err, LONGEST_PAUSE_S, FP_FULL,
                               "%s is throttling requests (%s); try again later", shown, reason);
    default:
        return fp_fail(err, FP_UNAVAILABLE, "%s failed (%s)", shown, reason);
    }
}

bool fp_api_is_identifier(const char *text)
{
    return text && g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$", text,
                                        G_REGEX_DOLLAR_ENDONLY, 0);
}
