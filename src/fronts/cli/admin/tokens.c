#include "fronts/cli/commands.h"
#include "sandbox/sandbox.h"
#include "tools/tools.h"

static int create(fp_invocation *cli)
{
    /* The gate finds the sandbox, and knows a tenant's by both names. */
    const char *sandbox = json_string_value(json_object_get(cli->args, "sandbox"));
    const char *tenant = json_string_value(json_object_get(cli->args, "tenant"));
    g_autofree char *key =
        sandbox && !strchr(sandbox, '/') ? fp_sandbox_key(tenant, sandbox) : NULL;
    if (key)
        json_object_set_new(cli->args, "sandbox", fp_json_bytes(key));
    return fp_cli_report(cli);
}

const fp_command fp_command_token_create = {
    .name = "token create",
    .summary = "Make a token for the HTTP API",
    .details =
        "Without --tenant or --agent it is the administrator's, and can do all that you can.",
    .examples =
        (const fp_example[]){
            { "token=$(forkpen token create --agent)", "For an agent in this project" },
            { "forkpen token create --tenant acme --ttl 30d", "For the operator of a tenant" },
            { 0 } },
    .options = (const fp_option[]){ { "--agent", NULL, "agent" },
                                    { "--tenant", "NAME", "tenant" },
                                    { "--user", "NAME", "user" },
                                    { "--sandbox", "NAME", "sandbox" },
                                    { "--front", "NAME", "front" },
                                    { "--ttl", "D", "ttl_s" },
                                    { 0 } },
    .tool = &fp_tool_token_create,
    .reports = true,
    .run = create,
    .prints = "token",
};

static const fp_column columns[] = {
    { "ID", "id" },           { "ROLE", "role" },       { "TENANT", "tenant" },
    { "USER", "user" },       { "CREATED", "created" }, { "EXPIRES", "expires" },
    { "SANDBOX", "sandbox" }, { "FRONT", "front" },     { 0 }
};

static const fp_listing listing = {
    "tokens",
    columns,
    .none = "No tokens. `forkpen token create` makes one.",
};

const fp_command fp_command_token_ls = {
    .name = "token ls",
    .summary = "List the tokens in force",
    .examples =
        (const fp_example[]){ { "forkpen token ls --tenant acme", "Those of one tenant" }, { 0 } },
    .options = (const fp_option[]){ { "--tenant", "NAME", "tenant" }, { 0 } },
    .tool = &fp_tool_token_list,
    .reports = true,
    .listing = &listing,
};

const fp_command fp_command_token_revoke = {
    .name = "token revoke",
    .usage = "ID...",
    .summary = "Revoke tokens, and those made with them",
    .examples =
        (const fp_example[]){ { "forkpen token revoke \"$id\"", "With an id from `token ls`" },
                              { 0 } },
    .tool = &fp_tool_token_revoke,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "id",
    .run = fp_cli_call_for_each,
};
