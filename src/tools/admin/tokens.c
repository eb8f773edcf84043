/* Tools that make, list and revoke tokens. */
#include "tenants/tokens.h"
#include "core/record.h"
#include "sandbox/names.h"
#include "tools/page.h"
#include "tools/tools.h"

enum {
    PAGE = 1000
};

static const char *tenant_meant(const fp_call *call)
{
    return call->caller->tenant ? call->caller->tenant : fp_arg_string(call, "tenant");
}

/* A token for one sandbox is for that sandbox's tenant and user. */
static int narrow_to_sandbox(fp_token_request *request, const fp_owner *owner, fp_error *err)
{
    if (request->tenant && g_strcmp0(request->tenant, owner->tenant) != 0)
        return fp_fail(err, FP_INVALID_ARGS, "the sandbox is not that tenant's; write TENANT/NAME");
    if (request->user && g_strcmp0(request->user, owner->user) != 0)
        return fp_fail(err, FP_INVALID_ARGS, "the sandbox is not that user's; leave out user");
    request->tenant = owner->tenant;
    request->user = owner->user;
    return 0;
}

static int issue(fp_call *call, fp_token_request request, fp_error *err)
{
    bool is_narrowed = request.user || request.sandbox;
    if (is_narrowed && !request.tenant)
        return fp_fail(err, FP_INVALID_ARGS,
                       "only a tenant's token can be for one user or sandbox; give --tenant");
    if (request.tenant &&
        (fp_name_check(request.tenant, err) < 0 || fp_tenant_add(request.tenant, err) < 0))
        return -1;
    fp_record_concern(call, request.tenant);
    bool only_runs_code = g_strcmp0(request.front, "fusion") == 0;
    request.role =
        is_narrowed || only_runs_code || fp_arg_boolean(call, "agent") ? FP_AGENT : FP_OPERATOR;
    request.folder = request.tenant || only_runs_code ? NULL : call->caller->cwd;
    fp_id id;
    g_autofree char *token = fp_token_create(&request, &id, err);
    if (!token)
        return -1;
    fp_call_add_secret(call, token);
    return json_object_update_new(call->result,
                                  json_pack("{ss ss ss ss*}", "id", id.text, "token", token, "role",
                                            fp_role_name(request.role), "tenant", request.tenant));
}

static int create(fp_call *call, fp_error *err)
{
    fp_id id;
    fp_token_request request = { .tenant = tenant_meant(call),
                                 .user = fp_arg_string(call, "user"),
                                 .sandbox = fp_arg_string(call, "sandbox"),
                                 .ttl_s = fp_arg_number(call, "ttl_s", 0),
                                 .parent = call->caller->token,
                                 .front = fp_arg_string(call, "front") };
    g_autoptr(fp_settings) settings =
        request.sandbox ? fp_sandbox_settings(request.sandbox, &id, err) : NULL;
    if (request.sandbox && (!settings || narrow_to_sandbox(&request, &settings->owner, err) < 0))
        return -1;
    return fp_owner_name_check(request.user, err) < 0 ? -1 : issue(call, request, err);
}

const fp_tool fp_tool_token_create = {
    .name = "token_create",
    .help =
        "Make a bearer token for the HTTP API. It is shown only this once, and does not outlast "
        "a token that makes it.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "agent", FP_BOOLEAN,
              "Give it the agent's role, in its tenant or else the current project",
              .for_tenants = true },
            { "tenant", FP_STRING, "For this tenant, which is added if it is new" },
            { "user", FP_STRING, "For an agent of this one user of the tenant",
              .for_tenants = true },
            { "sandbox", FP_STRING, "For an agent in this one sandbox of a tenant, and its forks",
              .for_tenants = true },
            { "front", FP_STRING, "Only for the E2B API, or only for SandboxFusion's /run_code",
              .choices = (const char *const[]){ "e2b", "fusion", NULL }, .for_tenants = true },
            { "ttl_s", FP_DURATION, "It expires after this long", .for_tenants = true },
            { 0 },
        },
    .run = create,
};

static int list(fp_call *call, fp_error *err)
{
    int64_t offset = fp_arg_integer(call, "offset", 0);
    json_t *page = fp_token_list(tenant_meant(call), offset, PAGE + 1, err);
    if (json_array_remove(page, PAGE) == 0)
        json_object_set_new(call->result, "next_offset", json_integer(offset + PAGE));
    return json_object_set_new(call->result, "tokens", page);
}

const fp_tool fp_tool_token_list = {
    .name = "token_list",
    .help = "List the tokens in force by their ids, oldest first.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args =
        (const fp_arg[]){
            { "tenant", FP_STRING, "Only this tenant's" },
            FP_OFFSET_ARG,
            { 0 },
        },
    .run = list,
};

static int revoke_token(fp_call *call, fp_error *err)
{
    const char *id = fp_arg_string(call, "id");
    bool is_token = g_str_has_prefix(id, "fp_") || g_str_has_prefix(id, "e2b_");
    fp_call_add_secret(call, is_token ? id : NULL);
    if (is_token)
        return fp_fail(err, FP_INVALID_ARGS,
                       "that is a token; give its id, from `forkpen token ls`");
    if (fp_token_revoke(call->caller->tenant, id, err) < 0)
        return -1;
    return json_object_set_new(call->result, "id", json_string(id));
}

const fp_tool fp_tool_token_revoke = {
    .name = "token_revoke",
    .help = "Revoke a token, and all that were made with it.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_SANDBOX,
    .args =
        (const fp_arg[]){
            { "id", FP_STRING, "The token's id", .required = true, .for_tenants = true }, { 0 } },
    .run = revoke_token,
};
