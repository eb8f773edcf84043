#include "core/privilege.h"

#include "core/judging.h"
#include "core/scope.h"
#include "net/io/http.h"

/* The operator's own tools, and the operator's review of what was done, are no work in it. */
static bool is_work(const fp_caller *caller, const fp_tool *tool)
{
    bool reviews = caller->role == FP_OPERATOR && g_str_has_prefix(tool->name, "sandbox_");
    return fp_family_binds_operator(tool->family) && tool->role == FP_AGENT &&
           (tool->custom || !reviews);
}

static const fp_grant *grant_over(const fp_call *call, const fp_tool *tool)
{
    const fp_caller *caller = call->caller;
    const fp_grant *own = caller->role == FP_AGENT ? fp_scope_grant(caller->scope) : NULL;
    bool describes = g_str_equal(tool->name, "manifest") || g_str_equal(tool->name, "sandbox_info");
    if (caller->ignores_skill || describes)
        return NULL;
    return own ? own : call->grant && is_work(caller, tool) ? call->grant : NULL;
}

bool fp_skill_permits(const fp_call *call, const fp_tool *tool)
{
    const fp_grant *grant = grant_over(call, tool);
    return !grant || fp_grant_has(grant, tool->name);
}

static int check_host(fp_call *call, const fp_grant *grant, fp_error *err)
{
    fp_url url;
    g_auto(GStrv) hosts = fp_grant_hosts(grant, call->tool->name);
    if (!hosts)
        return 0;
    if (fp_url_parse(fp_arg_string(call, "url"), &url, err) < 0)
        return -1;
    /* The caller follows a redirect itself, so that each host comes by here. */
    json_object_set_new(call->args, "max_redirects", json_integer(0));
    for (char **host = hosts; *host; host++)
        if (g_pattern_match_simple(*host, url.destination.host))
            return 0;
    return fp_fail(err, FP_DENIED,
                   "the skill does not declare the host %s; add WebFetch(domain:HOST) to its tools",
                   url.destination.host);
}

int fp_skill_judge(fp_call *call, const fp_target *target, const fp_policy **rules, fp_error *err)
{
    const char *name = call->tool->name;
    const fp_grant *grant = grant_over(call, call->tool);
    if (!grant)
        return 0;
    if (!fp_grant_has(grant, name))
        return fp_fail(err, FP_DENIED,
                       "the skill does not declare %s; `manifest` lists what it has", name);
    if (check_host(call, grant, err) < 0 || !(*rules = fp_grant_rules(grant, name, err)))
        return -1;
    if (*rules == fp_policy_default())
        return 0;
    call->skill_rules = *rules;
    g_autofree char *objection = fp_objection_to_call(*rules, call, target);
    return objection ? fp_fail(err, FP_DENIED, "this is outside what the skill declares for %s: %s",
                               name, objection)
                     : 0;
}
