/* A tool that the operator's platform carries out. The server, not the caller, says who is calling.
 */
#include "sandbox/sandbox.h"
#include "tools/custom/custom.h"
#include "tools/service.h"

enum {
    DEFAULT_TIMEOUT_S = 30
};

int fp_custom_check_callback(const json_t *manifest, fp_error *err)
{
    fp_service service = { .url = json_string_value(json_object_get(manifest, "url")),
                           .secret = json_string_value(json_object_get(manifest, "secret")) };
    return service.url ? fp_service_check(&service, err) : 0;
}

static json_t *describe_call(const fp_call *call, fp_error *err)
{
    fp_id id;
    const char *sandbox = fp_arg_string(call, "sandbox");
    g_autoptr(fp_settings) settings = sandbox ? fp_sandbox_settings(sandbox, &id, err) : NULL;
    if (sandbox && !settings)
        return NULL;
    return json_pack("{ss ss ss ss? ss? ss? ss? so}", "tool", call->tool->name, "request_id",
                     call->request_id.text, "role", fp_role_name(call->caller->role), "sandbox",
                     sandbox, "tenant", settings ? settings->owner.tenant : call->caller->tenant,
                     "user", settings ? settings->owner.user : call->caller->user, "app",
                     settings ? settings->owner.app : NULL, "arguments",
                     fp_json_valid(json_object_get(call->args, "input")));
}

int fp_custom_call_back(fp_call *call, fp_error *err)
{
    const char *name = call->tool->name;
    fp_service service = { name,
                           fp_custom_text(call, "url"),
                           fp_custom_text(call, "secret"),
                           "Authorization: Bearer ",
                           fp_custom_timeout(call) > 0 ? fp_custom_timeout(call)
                                                       : DEFAULT_TIMEOUT_S,
                           fp_custom_flag(call, "from_inside") };
    g_autoptr(json_t) request = describe_call(call, err);
    g_autoptr(json_t) answer = NULL;
    int status = request ? fp_service_ask(call, &service, request, &answer, err) : -1;
    if (status < 0)
        return -1;
    if (status / 100 == 2 && answer)
        return fp_custom_deliver(call, answer, err);
    json_object_update_new(call->details, json_pack("{si sb}", "status", status, "sent", true));
    const char *cause = status / 100 == 2 ? "that is not JSON"
                                          : json_string_value(json_object_get(answer, "error"));
    return fp_fail(err, FP_UNAVAILABLE, "%s answered %d%s%.500s", name, status, cause ? ": " : "",
                   cause ? cause : "");
}
