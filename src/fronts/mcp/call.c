#include "fronts/mcp/call.h"

#include "base/units.h"
#include "core/dispatch.h"
#include "core/scope.h"
#include "fronts/mcp/catalog.h"
#include "fronts/mcp/elicit.h"
#include "fronts/mcp/image.h"

enum {
    /* It is sent twice, once with each quote escaped, and the SDKs drop a client at 10 MiB. */
    LARGEST_ENVELOPE = 3 << 20
};

static json_t *text_result(const char *text, json_t *envelope, bool is_error)
{
    return json_pack("{s[{ss so}] sO* sb}", "content", "type", "text", "text", fp_json_bytes(text),
                     "structuredContent", envelope, "isError", is_error);
}

static json_t *present(json_t *envelope)
{
    g_autofree char *text = fp_json_text(envelope, JSON_COMPACT);
    if (strlen(text) <= LARGEST_ENVELOPE)
        return text_result(text, envelope, json_object_get(envelope, "error"));
    g_autofree char *refusal =
        g_strdup_printf("The call was made, but its result is larger than %s; ask for less of it.",
                        fp_format_size(LARGEST_ENVELOPE).text);
    return text_result(refusal, NULL, true);
}

static const char *error_text(const json_t *envelope, const char *key)
{
    return json_string_value(json_object_get(json_object_get(envelope, "error"), key));
}

static bool failed_with(const json_t *envelope, fp_code code)
{
    return g_strcmp0(error_text(envelope, "code"), fp_code_name(code)) == 0;
}

/* What only this front knows of a failure. The envelope stays as the ledger has it. */
static const char *explanation(const fp_mcp_call *call, const json_t *envelope)
{
    const char *own = call->peer->service.agent.scope->sandbox;
    if (own && failed_with(envelope, FP_NOT_FOUND) && strstr(error_text(envelope, "message"), own))
        return "This session's sandbox was removed. The user can restart the MCP server to get a "
               "new one.";
    return failed_with(envelope, FP_APPROVAL_REQUIRED) ? call->answer_failure : NULL;
}

static json_t *conclude(const fp_mcp_call *call, json_t *envelope, bool may_ask)
{
    const fp_mcp_message *request = &call->request;
    if (failed_with(envelope, FP_UNKNOWN_TOOL))
        return fp_mcp_error(request->id, FP_RPC_BAD_PARAMS, "%s", error_text(envelope, "message"));
    const char *approval_id = error_text(envelope, "approval_id");
    json_t *result = may_ask && approval_id && failed_with(envelope, FP_APPROVAL_REQUIRED)
                         ? fp_mcp_elicit_later(approval_id)
                         : NULL;
    if (result)
        return fp_mcp_result(request, result);
    bool ran_code =
        g_strcmp0(json_string_value(json_object_get(envelope, "tool")), "run_code") == 0;
    g_autoptr(json_t) figures =
        ran_code ? fp_mcp_take_figures(json_object_get(envelope, "result")) : NULL;
    result = present(envelope);
    json_array_extend(json_object_get(result, "content"), figures);
    /* Some clients would show that in place of the pictures. */
    if (json_array_size(figures) > 0)
        json_object_del(result, "structuredContent");
    const char *more = explanation(call, envelope);
    if (more)
        json_array_append_new(json_object_get(result, "content"),
                              json_pack("{ss so}", "type", "text", "text", fp_json_bytes(more)));
    return fp_mcp_result(request, result);
}

json_t *fp_mcp_call_tool(fp_mcp_call *call)
{
    const fp_mcp_message *request = &call->request;
    const fp_mcp_service *service = &call->peer->service;
    const char *name = json_string_value(json_object_get(request->params, "name"));
    const char *state = json_string_value(json_object_get(request->params, "requestState"));
    json_t *given = json_object_get(request->params, "arguments");
    if (!name || (given && !json_is_object(given)))
        return fp_mcp_error(request->id, FP_RPC_BAD_PARAMS,
                            "tools/call takes a name, and an object as arguments");
    if (state && fp_mcp_take_answer(call, state) < 0)
        return fp_mcp_error(request->id, FP_RPC_BAD_PARAMS,
                            "requestState is not this server's; repeat the call without it");
    fp_caller caller = service->agent;
    caller.connection = call->connection;
    call->asker.ask = fp_mcp_elicit_now;
    caller.asker = call->can_elicit && !request->stateless_version ? &call->asker : NULL;

    fp_autotool tool = fp_registry_find_for(caller.tenant, name);
    g_autoptr(json_t) args = fp_mcp_complete_args(service, tool, given);
    bool wants_image = fp_mcp_ask_for_image(name, given, args);
    g_autoptr(json_t) envelope = fp_dispatch(&caller, name, args);
    json_t *image = wants_image ? fp_mcp_image_result(json_object_get(envelope, "result")) : NULL;
    if (image)
        return fp_mcp_result(request, image);
    return conclude(call, envelope, call->can_elicit && request->stateless_version && !state);
}
