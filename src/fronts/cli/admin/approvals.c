#include "fronts/cli/admin/request.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

static json_t *fetch(fp_invocation *cli, const char *id)
{
    g_autoptr(json_t) args = json_pack("{so}", "approval_id", fp_json_bytes(id));
    return fp_cli_call_tool(cli, "approval_show", args, NULL);
}

static void print_request(const fp_invocation *cli, json_t *request)
{
    fp_request_print(cli->session->out, request);
}

static int show_one(fp_invocation *cli)
{
    g_autoptr(json_t) request = fetch(cli, fp_cli_operand(cli, 0));
    return fp_cli_show(cli, request);
}

static int show_all(fp_invocation *cli)
{
    if (fp_cli_operand(cli, 0))
        return show_one(cli);
    g_autoptr(json_t) pending = fp_cli_call_paged(cli, "approvals");
    if (!pending)
        return FP_EXIT_FAILURE;
    for (size_t i = 0; i < json_array_size(pending); i++) {
        const char *id = fp_cli_text(json_array_get(pending, i), "id");
        if (fp_cli_option(cli, "-q") && !cli->json) {
            fp_cli_print(cli, "%s", id);
            continue;
        }
        g_autoptr(json_t) request = fetch(cli, id);
        if (request && cli->json) {
            json_array_set(pending, i, request);
        } else if (request) {
            fputs(i > 0 ? "\n" : "", cli->session->out);
            print_request(cli, request);
        }
    }
    g_autoptr(json_t) result = json_pack("{sO}", "approvals", pending);
    if (cli->json)
        fp_cli_print_json(cli, result);
    else if (json_array_size(pending) == 0)
        fp_cli_hint(cli, "No request is waiting.");
    else if (!fp_cli_option(cli, "-q"))
        fp_cli_hint(cli, "Answer with `forkpen approve ID` or `forkpen deny ID`.");
    return 0;
}

const fp_command fp_command_approvals = {
    .name = "approvals",
    .usage = "[ID]",
    .summary = "Show the requests that wait for your answer",
    .details = "Each comes with its arguments, and with its output and patch if it has any.",
    .examples = (const fp_example[]){ { "forkpen approvals", "Read them all" }, { 0 } },
    .options = (const fp_option[]){ { "-q", .help = "Only their ids" }, { 0 } },
    .tool = &fp_tool_approval_list,
    .max_operands = 1,
    .reports = true,
    .run = show_all,
    .show = print_request,
};

static void print_rules(const fp_invocation *cli, json_t *rules)
{
    static const char *const columns[][2] = {
        { "ID", "id" }, { "EXPIRES", "expires" }, { "PROJECT", "realm" }, { "RULE", "rule" }
    };
    g_autoptr(fp_table) table = fp_table_new(G_N_ELEMENTS(columns));
    for (size_t row = 0; row <= json_array_size(rules); row++) {
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
            g_autofree char *cell = row ? fp_cli_describe(json_object_get(
                                              json_array_get(rules, row - 1), columns[i][1]))
                                        : g_strdup(columns[i][0]);
            fp_table_add(table, "%s", cell);
        }
    }
    fp_table_print_whole(table, cli);
}

static const fp_listing rule_listing = {
    "rules",
    .print = print_rules,
    .none = "No rule is stored. `forkpen approve ID --always` stores one.",
};

const fp_command fp_command_approvals_rules = {
    .name = "approvals rules",
    .summary = "List the rules that `approve --always` stored",
    .examples = (const fp_example[]){ { "forkpen approvals rules", "With their numbers" }, { 0 } },
    .tool = &fp_tool_approval_rules,
    .reports = true,
    .listing = &rule_listing,
};

static int revoke_rule(fp_invocation *cli)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(fp_cli_operand(cli, 0), 10, 0, G_MAXINT64, &number, NULL))
        return fp_cli_misuse(cli, "give a rule's number from `forkpen approvals rules`");
    json_object_set_new(cli->args, "rule_id", json_integer((json_int_t)number));
    return fp_cli_report(cli);
}

const fp_command fp_command_approvals_revoke = {
    .name = "approvals revoke",
    .usage = "NUMBER",
    .summary = "Remove a stored rule",
    .examples = (const fp_example[]){ { "forkpen approvals revoke 3", "Be asked again" }, { 0 } },
    .tool = &fp_tool_approval_revoke,
    .min_operands = 1,
    .max_operands = 1,
    .run = revoke_rule,
};

static void print_answer(const fp_invocation *cli, json_t *result)
{
    fp_cli_hint(cli, "%s %s", cli->command == &fp_command_deny ? "denied" : "approved",
                fp_cli_text(result, "subject"));
    const json_t *rules = json_object_get(result, "rules");
    for (size_t i = 0; i < json_array_size(rules); i++)
        fp_cli_hint(cli, "  from now on: %s", json_string_value(json_array_get(rules, i)));
}

static const fp_option approve_options[] = {
    { "--always", .arg = "always" },
    { "--allow-hooks", .arg = "allow_hooks" },
    { 0 },
};

const fp_command fp_command_approve = {
    .name = "approve",
    .usage = "ID",
    .summary = "Allow a request",
    .details = "An apply is carried out now, and a review's result is adopted now. Any other call "
               "runs if it is waiting, or when it is repeated.",
    .examples = (const fp_example[]){ { "forkpen approve 3f9c01b2d7e4 --always",
                                        "Allow it, and the same from now on" },
                                      { 0 } },
    .options = approve_options,
    .tool = &fp_tool_approval_approve,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "approval_id",
    .reports = true,
    .show = print_answer,
};

const fp_command fp_command_deny = {
    .name = "deny",
    .usage = "ID",
    .summary = "Refuse a request",
    .examples = (const fp_example[]){ { "forkpen deny 3f9c01b2d7e4 --reason 'keep the old API'",
                                        "Tell the agent why" },
                                      { 0 } },
    .options = (const fp_option[]){ { "--reason", "TEXT", "reason" }, { 0 } },
    .tool = &fp_tool_approval_deny,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "approval_id",
    .reports = true,
    .show = print_answer,
};
