/* Tools that keep secrets. None gives a value back. */
#include "net/secrets/vault.h"
#include "tools/page.h"
#include "tools/tools.h"

#define NAME_ARG                                                         \
    {                                                                    \
        "name", FP_STRING, "Also that of its variable in a sandbox",     \
            .required = true, .for_tenants = true, .names_secrets = true \
    }

static int set(fp_call *call, fp_error *err)
{
    const char *name = fp_arg_string(call, "name");
    g_auto(GStrv) hosts = fp_json_strv(json_object_get(call->args, "hosts"));
    if (fp_call_require_started(call, err) < 0 ||
        fp_vault_store(call->caller->tenant, name, fp_arg_string(call, "value"), hosts, err) < 0)
        return -1;
    return json_object_update_new(call->result, json_pack("{ss ss}", "name", name, "placeholder",
                                                          fp_placeholder_of(name).text));
}

const fp_tool fp_tool_secret_set = {
    .name = "secret_set",
    .help = "Store or replace a secret, which the proxy puts into requests to its hosts.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args =
        (const fp_arg[]){
            NAME_ARG,
            { "value", FP_STRING, "One line of 8 to 8,192 characters", .required = true,
              .secret = true, .for_tenants = true },
            { "hosts", FP_STRINGS, "Who may receive it: HOST[:PORT] or *.DOMAIN[:PORT]",
              .required = true, .for_tenants = true },
            { 0 },
        },
    .run = set,
};

static int list(fp_call *call, fp_error *err)
{
    size_t offset = (size_t)fp_arg_integer(call, "offset", 0);
    size_t limit = (size_t)fp_page_size(call);
    json_t *page = fp_vault_list(call->caller->tenant, offset, limit + 1, err);
    if (!page)
        return -1;
    if (json_array_remove(page, limit) == 0)
        json_object_set_new(call->result, "next_offset",
                            json_integer((json_int_t)offset + (json_int_t)limit));
    return json_object_set_new(call->result, "secrets", page);
}

const fp_tool fp_tool_secret_list = {
    .name = "secret_list",
    .help = "List the secrets' names and hosts.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .args =
        (const fp_arg[]){
            FP_PAGE_ARGS,
            { 0 },
        },
    .run = list,
};

static int remove_secret(fp_call *call, fp_error *err)
{
    return fp_call_require_started(call, err) < 0
               ? -1
               : fp_vault_remove(call->caller->tenant, fp_arg_string(call, "name"), err);
}

const fp_tool fp_tool_secret_remove = {
    .name = "secret_remove",
    .help = "Forget a secret. From then on no request gets it.",
    .role = FP_OPERATOR,
    .for_tenants = true,
    .effect = FP_CHANGES_HOST,
    .args = (const fp_arg[]){ NAME_ARG, { 0 } },
    .run = remove_secret,
};
