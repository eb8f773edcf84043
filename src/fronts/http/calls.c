#include "base/units.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "fronts/http/idempotency.h"
#include "fronts/http/routes.h"

json_t *fp_http_result(const json_t *envelope, fp_error *err)
{
    const char *code, *message;
    int delay_s = 0;
    if (json_unpack(json_object_get(envelope, "error"), "{ss ss s?i}", "code", &code, "message",
                    &message, "retry_after_s", &delay_s) < 0)
        return json_incref(json_object_get(envelope, "result"));
    fp_error_set(err, fp_code_named(code), "%s", message);
    err->retry_after_s = delay_s;
    return NULL;
}

json_t *fp_http_call(fp_http_request *request, const char *tool, json_t *args, fp_error *err)
{
    g_autoptr(json_t) given = args;
    if (!given) { /* json_pack was given something from the request that is not there */
        fp_error_set(err, FP_INVALID_ARGS, "the request lacks something that %s needs", tool);
        return NULL;
    }
    g_autoptr(json_t) envelope = fp_dispatch(&request->access.caller, tool, given);
    return fp_http_result(envelope, err);
}

json_t *fp_http_create_sandbox(fp_http_request *request, json_t *args, fp_error *err)
{
    g_autoptr(json_t) given = args;
    g_autoptr(json_t) envelope = fp_dispatch(&request->access.caller, "sandbox_create", given);
    json_t *failed = json_object_get(json_object_get(envelope, "error"), "id");
    if (failed)
        json_decref(
            fp_http_call(request, "sandbox_remove", json_pack("{sO}", "sandbox", failed), err));
    return fp_http_result(envelope, err);
}

static json_t *dispatch(fp_http_request *request)
{
    return fp_dispatch_text(&request->access.caller, request->rest, request->body->str,
                            request->body->len);
}

static void call_tool(fp_http_request *request)
{
    fp_error err = { 0 };
    bool replayed = false;
    const char *key = fp_http_header(request, "Idempotency-Key");
    const char *wait = fp_http_query(request, "wait");
    g_autoptr(json_t) envelope = NULL;
    if (fp_http_query(request, "sandbox")) /* Other routes take it, and `run` would make its own. */
        fp_error_set(&err, FP_INVALID_ARGS, "give sandbox in the JSON body, not in the URL");
    else if (wait && fp_parse_duration(wait, &request->access.caller.approval_wait_s, &err) < 0)
        fp_error_prefix(&err, "wait");
    else
        envelope = key ? fp_once(request, key, dispatch, &replayed, &err) : dispatch(request);
    if (envelope)
        fp_http_reply_envelope(request, envelope);
    else
        fp_http_refuse(request, fp_http_status_for(fp_code_name(err.code)), &err);
    if (replayed)
        fp_http_set_header(request, "Idempotent-Replayed", "true");
}

const fp_http_route fp_route_call = { "POST", "/v1/tools/*", call_tool, FP_ARGS_MAX_BYTES };
