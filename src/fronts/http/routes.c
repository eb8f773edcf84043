#include "core/args.h"
#include "core/dispatch.h"
#include "fronts/http/route.h"

static void report_health(fp_http_request *request)
{
    g_autoptr(json_t) health = json_pack("{sb}", "ok", true);
    fp_http_reply_json(request, 200, health);
}

static void call_tool(fp_http_request *request)
{
    g_autoptr(json_t) envelope = fp_dispatch_text(&request->access.caller, request->rest,
                                                  request->body->str, request->body->len);
    fp_http_reply_envelope(request, envelope);
}

static const fp_http_route health = { "GET", "/healthz", report_health, .is_public = true };
static const fp_http_route tools = { "POST", "/v1/tools/*", call_tool, FP_ARGS_MAX_BYTES };

const fp_http_route *const fp_http_routes[] = {
    &health,
    &tools,
    NULL,
};
