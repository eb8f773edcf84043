#include "base/units.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "fronts/http/idempotency.h"
#include "fronts/http/routes.h"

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
    if (wait && fp_parse_duration(wait, &request->access.caller.approval_wait_s, &err) < 0)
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
