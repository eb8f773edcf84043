/* The operator's tools for the queue of requests, and for the rules that "always" left. */
#include "approvals/approvals.h"
#include "approvals/standing.h"
#include "core/effects.h"
#include "core/record.h"
#include "core/scope.h"
#include "tools/page.h"
#include "tools/tools.h"

enum {
    PAGE = 1000,
    LONGEST_REASON = 800,
};

#define APPROVAL_ARG                                                                        \
    {                                                                                       \
        "approval_id", FP_STRING, "The request's id", .required = true, .for_tenants = true \
    }

static const fp_arg page_args[] = {
    FP_OFFSET_ARG,
    { 0 },
};

static int report_page(fp_call *call, const char *name,
                       json_t *(*list)(const char *realm, size_t offset, size_t limit,
                                       fp_error *err),
                       fp_error *err)
{
    int64_t offset = fp_arg_integer(call, "offset", 0);
    g_autofree char *realm = fp_tenant_realm(call->caller->tenant);
    json_t *page = list(realm, (size_t)offset, PAGE + 1, err);
    if (json_array_remove(page, PAGE) == 0)
        json_object_set_new(call->result, "next_offset", json_integer(offset + PAGE));
    return json_object_set_new(call->result, name, page);
}

static int list(fp_call *call, fp_error *err)
{
    return report_page(call, "approvals", fp_approvals_list, err);
}

const fp_tool fp_tool_approval_list = {
    .name = "approval_list",
    .help = "List the requests that wait for an answer, oldest first.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args = page_args,
    .run = list,
};

static json_t *describe(const fp_call *call, json_t **effect, fp_error *err)
{
    g_autofree char *own = fp_tenant_realm(call->caller->tenant);
    json_t *request = fp_approval_describe_in(own, fp_arg_string(call, "approval_id"), effect, err);
    const char *realm = json_string_value(json_object_get(request, "realm"));
    fp_record_concern(call, realm && *realm == '@' ? realm + 1 : NULL);
    return request;
}

static int show(fp_call *call, fp_error *err)
{
    json_t *request = describe(call, NULL, err);
    return request ? json_object_update_new(call->result, request) : -1;
}

const fp_tool fp_tool_approval_show = {
    .name = "approval_show",
    .help = "Describe a request in full: its arguments, and any output and patch.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args = (const fp_arg[]){ APPROVAL_ARG, { 0 } },
    .run = show,
    .result_is_secret = true, /* it may hold the secrets of the call that asked */
};

static int check_answerable(const json_t *request, const fp_reply *reply, fp_error *err)
{
    const char *state = json_string_value(json_object_get(request, "state"));
    if (!g_str_equal(state, fp_approval_state_name(FP_APPROVAL_PENDING)))
        return fp_fail(err, FP_CONFLICT, "that request has already been %s", state);
    if (reply->always && !json_object_get(request, "always"))
        return fp_fail(err, FP_DENIED, "this request can only be allowed once; leave out --always");
    return 0;
}

static int answer(fp_call *call, fp_reply reply, fp_error *err)
{
    /* A request is not denied, nor approved again, while its effect is being carried out. */
    static GMutex answering;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&answering);
    const char *id = fp_arg_string(call, "approval_id");
    g_autoptr(json_t) effect = NULL;
    g_autoptr(json_t) request = describe(call, &effect, err);
    if (!request || check_answerable(request, &reply, err) < 0 ||
        fp_call_require_started(call, err) < 0 ||
        (reply.approved && effect && fp_effect_carry_out(call, effect, err) < 0))
        return -1;
    reply.effect = effect;
    if (fp_approval_answer(id, &reply, err) < 0)
        return -1;
    if (effect)
        fp_effect_release(effect);
    return json_object_update_new(
        call->result,
        json_pack("{ss sO sO sO* sO*}", "id", id, "kind", json_object_get(request, "kind"),
                  "subject", json_object_get(request, "subject"), "rules",
                  reply.always ? json_object_get(request, "always") : NULL, "changed",
                  json_object_get(json_object_get(effect, "result"), "changed")));
}

static int approve(fp_call *call, fp_error *err)
{
    return answer(call, (fp_reply){ .approved = true, .always = fp_arg_boolean(call, "always") },
                  err);
}

const fp_tool fp_tool_approval_approve = {
    .name = "approval_approve",
    .help = "Allow a request. An apply is carried out, and a review's result is adopted.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            APPROVAL_ARG,
            { "always", FP_BOOLEAN, "Also store the request's rules, for its project",
              .for_tenants = true },
            { "allow_hooks", FP_BOOLEAN,
              "For an apply: also write what the host would run unasked" },
            { 0 },
        },
    .run = approve,
};

static int deny(fp_call *call, fp_error *err)
{
    const char *reason = fp_arg_string(call, "reason");
    if (reason && strlen(reason) > LONGEST_REASON)
        return fp_fail(err, FP_TOO_LARGE, "a reason may be %d bytes at most", LONGEST_REASON);
    return answer(call, (fp_reply){ .reason = reason }, err);
}

const fp_tool fp_tool_approval_deny = {
    .name = "approval_deny",
    .help = "Refuse a request.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_SANDBOX,
    .args = (const fp_arg[]){ APPROVAL_ARG,
                              { "reason", FP_STRING, "For the agent to read", .for_tenants = true },
                              { 0 } },
    .run = deny,
};

static int list_rules(fp_call *call, fp_error *err)
{
    return report_page(call, "rules", fp_standing_list, err);
}

const fp_tool fp_tool_approval_rules = {
    .name = "approval_rules",
    .help = "List the rules that \"always\" answers stored.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args = page_args,
    .run = list_rules,
};

static int revoke_rule(fp_call *call, fp_error *err)
{
    g_autofree char *realm = fp_tenant_realm(call->caller->tenant);
    return fp_standing_revoke(realm, fp_arg_integer(call, "rule_id", 0), err);
}

const fp_tool fp_tool_approval_revoke = {
    .name = "approval_revoke",
    .help = "Remove a stored rule, so that what it allowed is asked about again.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            { "rule_id", FP_INTEGER, "Its number", .required = true, .for_tenants = true }, { 0 } },
    .run = revoke_rule,
};
