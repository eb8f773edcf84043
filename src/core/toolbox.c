#include "core/toolbox.h"

#include "core/dispatch.h"
#include "core/gate.h"
#include "core/scope.h"
#include "core/tenancy.h"

static bool belongs(const fp_call *call, const fp_grant *grant, const fp_tool *tool)
{
    bool works = fp_family_binds_operator(tool->family) || tool->family == FP_FAMILY_JOBS;
    return (works || grant->lists_tools) && fp_grant_has(grant, tool->name) &&
           fp_gate_tool_verdict(call, tool) != FP_VERDICT_DENY;
}

GPtrArray *fp_toolbox(const fp_settings *settings)
{
    fp_error ignored;
    g_auto(fp_tenant) tenant = { 0 };
    fp_caller agent = { .role = FP_AGENT, .tenant = settings->owner.tenant };
    bool has_ceiling = agent.tenant && fp_tenant_find(agent.tenant, &tenant, &ignored) == 0;
    fp_call call = { .caller = &agent,
                     .policy = settings->policy,
                     .caller_policy = has_ceiling ? tenant.policy : NULL };
    GPtrArray *tools = fp_registry_list_for(agent.tenant);
    for (guint i = tools->len; i-- > 0;)
        if (!belongs(&call, &settings->skill.grant, tools->pdata[i]))
            g_ptr_array_remove_index(tools, i);
    return tools;
}

static bool gives_any(const char *entry, const GPtrArray *tools)
{
    for (guint i = 0; i < tools->len; i++) {
        const fp_tool *tool = tools->pdata[i];
        if (tool->role == FP_AGENT && fp_grant_entry_gives(entry, tool->name))
            return true;
    }
    return false;
}

json_t *fp_toolbox_unknown(const fp_grant *grant, const char *tenant)
{
    g_autoptr(GPtrArray) tools = fp_registry_list_for(tenant);
    json_t *unknown = json_array();
    for (char **entry = grant->tools; entry && *entry; entry++)
        if (!gives_any(*entry, tools))
            json_array_append_new(unknown, fp_json_bytes(*entry));
    return unknown;
}

void fp_toolbox_report(const fp_settings *settings, json_t *description)
{
    const fp_grant *grant = &settings->skill.grant;
    g_autoptr(GPtrArray) tools = fp_toolbox(settings);
    json_t *names = json_array();
    for (guint i = 0; i < tools->len; i++)
        json_array_append_new(names, json_string(((const fp_tool *)tools->pdata[i])->name));
    json_object_set_new(description, "tools", names);
    if (!settings->skill.name)
        return;
    json_object_set_new(description, "unknown_tools",
                        fp_toolbox_unknown(grant, settings->owner.tenant));
    json_object_set_new(
        description, "skill",
        json_pack("{ss ss? ss? so}", "name", settings->skill.name, "description",
                  settings->skill.description, "system_prompt", settings->skill.prompt, "tools",
                  grant->lists_tools ? fp_json_strings(grant->tools) : json_null()));
}
