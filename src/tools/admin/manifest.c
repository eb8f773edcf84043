#include "core/dispatch.h"
#include "core/gate.h"
#include "core/tenancy.h"
#include "providers/admission.h"
#include "sandbox/sandbox.h"
#include "tools/tools.h"

static json_t *describe_tools(const fp_call *call)
{
    json_t *tools = json_array();
    g_autoptr(GPtrArray) all = fp_registry_list_for(call->caller->tenant);
    for (guint i = 0; i < all->len; i++) {
        const fp_tool *tool = all->pdata[i];
        if (fp_gate_tool_verdict(call, tool) != FP_VERDICT_DENY)
            json_array_append_new(tools, json_pack("{ss ss ss ss ss so}", "name", tool->name,
                                                   "description", tool->help, "role",
                                                   fp_role_name(tool->role), "effect",
                                                   fp_effect_name(tool->effect), "family",
                                                   fp_family_name(tool->family), "input_schema",
                                                   fp_caller_schema(call->caller, tool)));
    }
    return tools;
}

static int find_provider(const fp_call *call, fp_provider_choice *choice, fp_error *err)
{
    fp_id id;
    const char *sandbox = fp_arg_string(call, "sandbox");
    if (!sandbox)
        return fp_provider_choose(call->caller->tenant, fp_arg_string(call, "provider"),
                                  call->caller->environment, choice, err);
    g_autoptr(fp_settings) settings = fp_sandbox_settings(sandbox, &id, err);
    return settings ? fp_provider_recall(settings, choice, err) : -1;
}

static int manifest(fp_call *call, fp_error *err)
{
    g_auto(fp_provider_choice) choice = { 0 };
    if (find_provider(call, &choice, err) < 0)
        return -1;
    json_object_set_new(call->result, "version", json_string(FP_VERSION));
    json_object_set_new(call->result, "role", json_string(fp_role_name(call->caller->role)));
    json_object_update_new(call->result, json_pack("{ss* ss*}", "tenant", call->caller->tenant,
                                                   "user", call->caller->user));
    json_object_set_new(call->result, "tools", describe_tools(call));
    json_object_set_new(call->result, "policy", fp_policy_description(call->policy));
    if (call->caller_policy)
        json_object_set_new(call->result, "caller_policy",
                            fp_policy_description(call->caller_policy));
    json_object_set_new(call->result, "limits", fp_provider_limits(choice.provider));
    json_object_set_new(call->result, "guarantees", fp_provider_guarantees(&choice));
    return 0;
}

const fp_tool fp_tool_manifest = {
    .name = "manifest",
    .help = "Describe the tools that the caller may use, and the policy, limits and guarantees in "
            "force.",
    .role = FP_AGENT,
    .effect = FP_READS,
    .args =
        (const fp_arg[]){
            { "sandbox", FP_STRING, "As it is for calls in this sandbox" },
            { "provider", FP_STRING, "As it would be on this provider", .role = FP_OPERATOR,
              .for_tenants = true },
            { "policy", FP_STRING, "As it would be under this file of the host",
              .role = FP_OPERATOR, .means = FP_IS_POLICY },
            { 0 },
        },
    .run = manifest,
    .family = FP_FAMILY_INFO,
};
