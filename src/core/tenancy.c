#include "core/tenancy.h"

#include "core/args.h"
#include "core/scope.h"
#include "quota/quota.h"

static bool is_for_tenants(const fp_tool *tool)
{
    bool keeps_inside = tool->effect != FP_CHANGES_HOST || tool->family == FP_FAMILY_NETWORK;
    return tool->for_tenants || (tool->role == FP_AGENT && keeps_inside);
}

bool fp_caller_may_call(const fp_caller *caller, const fp_tool *tool)
{
    return caller->role >= tool->role && (!caller->tenant || is_for_tenants(tool)) &&
           fp_scope_offers(caller->scope, tool);
}

bool fp_caller_may_pass(const fp_caller *caller, const fp_tool *tool, const fp_arg *arg)
{
    return caller->role >= arg->role &&
           (!caller->tenant || arg->for_tenants || MAX(tool->role, arg->role) == FP_AGENT);
}

json_t *fp_caller_schema(const fp_caller *caller, const fp_tool *tool)
{
    json_t *schema = fp_args_schema(tool, caller->role);
    const fp_arg *arg;
    for (size_t i = 0; (arg = fp_tool_arg_at(tool, i)); i++)
        if (!fp_caller_may_pass(caller, tool, arg))
            json_object_del(json_object_get(schema, "properties"), arg->name);
    return schema;
}

fp_role fp_caller_judged_as(const fp_caller *caller, const fp_tool *tool)
{
    return caller->tenant ? MIN(caller->role, tool->role) : caller->role;
}

bool fp_ceiling_denies(const fp_call *call, const fp_tool *tool)
{
    return call->tenant && tool->role == FP_OPERATOR &&
           fp_policy_tool_verdict(call->tenant->policy, tool->name) == FP_VERDICT_DENY;
}

int fp_tenancy_check(const fp_call *call, fp_error *err)
{
    const fp_tool *tool = call->tool;
    const char *name;
    json_t *value;
    if (!call->tenant)
        return 0;
    if (fp_ceiling_denies(call, tool))
        return fp_fail(err, FP_DENIED, "the policy refuses this: %s is switched off", tool->name);
    json_object_foreach (call->args, name, value)
        if (!fp_caller_may_pass(call->caller, tool, fp_tool_arg(tool, name)))
            return fp_fail(err, FP_DENIED, "only the administrator may pass '%s' to %s", name,
                           tool->name);
    bool takes_room = tool->effect != FP_READS &&
                      (tool->family == FP_FAMILY_COMMANDS || tool->family == FP_FAMILY_WRITES ||
                       tool->family == FP_FAMILY_LUA || (tool->custom && tool->custom->argv));
    return takes_room &&
                   (fp_quota_check_disk(call->tenant, err) < 0 || fp_quota_check_machine(err) < 0)
               ? -1
               : 0;
}
