#include "tools/service.h"

#include "base/clock.h"
#include "base/stopping.h"
#include "core/args.h"
#include "core/caps.h"
#include "core/scope.h"
#include "ledger/redact.h"
#include "net/io/http.h"
#include "net/secrets/vault.h"
#include "sandbox/sandbox.h"

enum {
    LARGEST_ANSWER = 4 << 20
};

static bool is_loopback(const fp_destination *to)
{
    return to->is_address && fp_address_classify(&to->address) == FP_ADDRESS_LOOPBACK;
}

static int open_secret(const fp_service *service, fp_secret *secret, fp_error *err)
{
    fp_url url;
    if (fp_url_parse(service->url, &url, err) < 0 ||
        (service->secret && fp_vault_load(NULL, service->secret, secret, err) < 0))
        return -1;
    if (!service->secret)
        return 0;
    if (!url.is_secure && !is_loopback(&url.destination))
        return fp_fail(err, FP_DENIED, "%s would travel unencrypted; use an https URL",
                       service->secret);
    return fp_secret_is_bound_to(secret, &url.destination)
               ? 0
               : fp_fail(err, FP_DENIED,
                         "%s may not go to that host; name it in `forkpen secret set --host`",
                         service->secret);
}

int fp_service_check(const fp_service *service, fp_error *err)
{
    g_auto(fp_secret) secret = { 0 };
    return open_secret(service, &secret, err);
}

json_t *fp_parse_answer(const GString *text, fp_error *err)
{
    json_error_t fault;
    if (fp_json_check_weight(text->str, text->len, err) < 0)
        return NULL;
    g_autoptr(json_t) value =
        json_loadb(text->str, text->len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    if (!value)
        fp_error_set(err, FP_UNAVAILABLE, "its answer is not JSON, at line %d, column %d",
                     fault.line, fault.column);
    else if (fp_args_check_size(value, err) < 0)
        fp_error_set(err, FP_TOO_LARGE, "its answer is too large, or nested too deeply");
    else
        return g_steal_pointer(&value);
    return NULL;
}

static int check_way_out(const fp_call *call, const fp_service *service, fp_error *err)
{
    fp_id id;
    if (fp_caller_is_inside(call->caller) && !service->from_inside)
        return fp_fail(err, FP_DENIED,
                       "%s sends data out, so code in a sandbox cannot call it; the administrator "
                       "can allow that with from_inside",
                       call->tool->name);
    const char *name = fp_arg_string(call, "sandbox");
    g_autoptr(fp_settings) settings = name ? fp_sandbox_settings(name, &id, err) : NULL;
    if (!settings)
        return name ? -1 : 0;
    return settings->offline
               ? fp_fail(err, FP_DENIED, "the sandbox is offline, so %s is too", call->tool->name)
               : 0;
}

static bool is_unwanted(void *call)
{
    struct pollfd sources[] = { { ((const fp_call *)call)->caller->connection, POLLRDHUP },
                                { fp_stopping_fd(), POLLIN } };
    return fp_poll_until(sources, G_N_ELEMENTS(sources), 0) > 0;
}

/* After parsing, because JSON has several ways to spell it. Takes over the value. */
static json_t *without_secret(json_t *value, const char *secret)
{
    const char *key;
    json_t *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, without_secret(json_incref(json_array_get(value, i)), secret));
    void *next;
    json_object_foreach_safe(value, next, key, member)
    {
        if (strstr(key, secret))
            json_object_del(value, key);
        else
            json_object_set_new(value, key, without_secret(json_incref(member), secret));
    }
    if (!json_is_string(value) ||
        !memmem(json_string_value(value), json_string_length(value), secret, strlen(secret)))
        return value;
    g_autoptr(GString) text = g_string_new(json_string_value(value));
    g_string_replace(text, secret, FP_REDACTED, 0);
    json_string_set_nocheck(value, text->str);
    return value;
}

int fp_service_ask(fp_call *call, const fp_service *service, const json_t *body, json_t **answer,
                   fp_error *err)
{
    fp_error ignored;
    g_auto(fp_secret) secret = { 0 };
    if (check_way_out(call, service, err) < 0 || open_secret(service, &secret, err) < 0 ||
        fp_call_require_started(call, err) < 0)
        return -1;
    g_autofree char *credential =
        secret.value ? g_strconcat(service->secret_header, secret.value, NULL) : NULL;
    fp_http_request request = {
        .service = service->name,
        .method = body ? "POST" : NULL,
        .url = service->url,
        .headers = (const char *const[]){ "Accept: application/json", credential, NULL },
        .json = body,
        .is_cancelled = is_unwanted,
        .context = call,
        .max_reply = LARGEST_ANSWER,
        .timeout_s = fp_tighter(service->timeout_s, fp_arg_number(call, "timeout_s", 0)),
    };
    g_auto(fp_http_reply) reply = { 0 };
    if (fp_http_send(NULL, &request, &reply, err) < 0) {
        if (body && reply.may_have_arrived)
            json_object_set_new(call->details, "sent", json_true());
        return -1;
    }
    *answer = reply.body->len ? fp_parse_answer(reply.body, &ignored) : json_object();
    if (*answer && secret.value)
        *answer = without_secret(*answer, secret.value);
    return (int)reply.status;
}
