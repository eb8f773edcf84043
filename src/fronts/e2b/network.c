/* E2B's network options as a sandbox's rules. What cannot be enforced is refused. */
#include "fronts/e2b/control.h"

#define ALL_TRAFFIC "0.0.0.0/0"

static bool says_anything(const json_t *value)
{
    return json_object_size(value) + json_array_size(value) + json_string_length(value) > 0;
}

int fp_e2b_network_read(const json_t *network, const json_t *internet, fp_e2b_network *wanted,
                        fp_error *err)
{
    static const char *const known[] = { "allowOut", "denyOut", "allowPublicTraffic",
                                         "allow_internet_access", NULL };
    const char *name;
    json_t *value;
    size_t index;
    const json_t *allow = json_object_get(network, "allowOut"),
                 *deny = json_object_get(network, "denyOut");
    if ((network && !json_is_object(network)) || (internet && !json_is_boolean(internet)) ||
        (says_anything(allow) && !json_is_array(allow)) ||
        (says_anything(deny) && !json_is_array(deny)))
        return fp_fail(err, FP_INVALID_ARGS,
                       "network is an object with the lists allowOut and denyOut, and "
                       "allow_internet_access is true or false");
    json_object_foreach ((json_t *)network, name, value)
        if (says_anything(value) && !g_strv_contains(known, name))
            return fp_fail(err, FP_UNSUPPORTED,
                           "forkpen does not support network.%.40s; leave it out", name);
    json_array_foreach (deny, index, value)
        if (g_strcmp0(json_string_value(value), ALL_TRAFFIC) != 0)
            return fp_fail(
                err, FP_UNSUPPORTED,
                "forkpen supports denyOut only for all traffic; list what is allowed in allowOut");
    *wanted = (fp_e2b_network){ says_anything(allow) ? allow : NULL,
                                says_anything(deny) || json_is_false(internet),
                                json_is_true(json_object_get(network, "allowPublicTraffic")) };
    return 0;
}

static bool has(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

/* Calls the tool with those of `rules` that are not among `others`, if there are any. */
static int change(fp_http_request *request, const char *tool, const char *sandbox,
                  const json_t *rules, const json_t *others, fp_error *err)
{
    size_t index;
    json_t *rule;
    g_autoptr(json_t) rest = json_array();
    json_array_foreach (rules, index, rule)
        if (!has(others, rule))
            json_array_append(rest, rule);
    return json_array_size(rest)
               ? fp_e2b_do(request, tool, json_pack("{ss sO}", "sandbox", sandbox, "rules", rest),
                           err)
               : 0;
}

static json_t *rules_for(const fp_http_request *request, const fp_e2b_network *wanted,
                         json_t *present)
{
    size_t index;
    json_t *rules = json_array(), *rule;
    json_array_foreach (wanted->allow, index, rule)
        json_array_append_new(rules, g_strcmp0(json_string_value(rule), ALL_TRAFFIC) == 0
                                         ? json_string("public")
                                         : json_incref(rule));
    /* A tenant's sandbox has only its own rules, which begin as all that the ceiling allows. */
    if (request->access.caller.tenant && !wanted->only_those)
        json_array_extend(rules, json_object_get(present, "policy_allow"));
    return rules;
}

int fp_e2b_network_apply(fp_http_request *request, const char *sandbox,
                         const fp_e2b_network *wanted, fp_error *err)
{
    g_autoptr(json_t) present = fp_e2b_call_on(request, "network_list", sandbox, err);
    if (!present)
        return -1;
    if (wanted->only_those && !request->access.caller.tenant &&
        says_anything(json_object_get(present, "policy_allow")))
        return fp_fail(err, FP_UNSUPPORTED,
                       "what the operator's policy allows cannot be denied to one sandbox; use a "
                       "tenant's key");
    g_autoptr(json_t) rules = rules_for(request, wanted, present);
    const json_t *own = json_object_get(present, "allow");
    return change(request, "network_remove", sandbox, own, rules, err) < 0
               ? -1
               : change(request, "network_allow", sandbox, rules, own, err);
}

int fp_e2b_update_network(fp_http_request *request, const char *name, json_t *body, fp_error *err)
{
    fp_e2b_network wanted;
    g_autoptr(json_t) sandbox =
        fp_e2b_network_read(body, json_object_get(body, "allow_internet_access"), &wanted, err) < 0
            ? NULL
            : fp_e2b_call_on(request, "sandbox_info", name, err);
    if (!sandbox)
        return -1;
    if (!json_is_true(json_object_get(json_object_get(sandbox, "options"), "offline")))
        return fp_e2b_network_apply(request, fp_e2b_text(sandbox, "id"), &wanted, err) < 0
                   ? -1
                   : fp_e2b_reply_nothing(request);
    return wanted.only_those && !wanted.allow
               ? fp_e2b_reply_nothing(request)
               : fp_fail(err, FP_UNSUPPORTED,
                         "a sandbox that was made without internet access stays so");
}
