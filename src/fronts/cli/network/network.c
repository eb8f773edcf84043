#include "fronts/cli/commands.h"
#include "fronts/cli/options.h"
#include "tools/tools.h"

static void print_rules(const fp_invocation *cli, json_t *result)
{
    static const struct {
        const char *field, *action, *source;
    } lists[] = {
        { "policy_deny", "deny", "policy" }, { "policy_allow", "allow", "policy" },
        { "allow", "allow", "sandbox" },     { "defaults", "allow", "project" },
        { "publish", "publish", "sandbox" }, { "secrets", "secret", "sandbox" },
    };
    g_autoptr(fp_table) table = fp_table_new(3);
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const json_t *rules = json_object_get(result, lists[i].field);
        for (size_t j = 0; j < json_array_size(rules); j++, count++) {
            fp_table_add(table, "%s", lists[i].action);
            fp_table_add(table, "%s", json_string_value(json_array_get(rules, j)));
            fp_table_add(table, "%s", lists[i].source);
        }
    }
    if (count > 0)
        fp_table_print(table, cli);
    else
        fp_cli_hint(cli, "No network rules. `forkpen net allow` adds some.");
}

static int change(fp_invocation *cli)
{
    bool for_project = fp_cli_option(cli, "--project");
    json_t *rules = json_copy(cli->operands);
    json_object_set_new(cli->args, "rules", rules);
    if (for_project)
        return fp_cli_choose_project(cli) < 0 ? FP_EXIT_FAILURE : fp_cli_report(cli);
    if (json_array_size(rules) < 2)
        return fp_cli_misuse(cli, "give a sandbox's name and a rule, or --project and a rule");
    json_object_set(cli->args, "sandbox", json_array_get(rules, 0));
    json_array_remove(rules, 0);
    return fp_cli_report(cli);
}

static const fp_option change_options[] = {
    { "--save", NULL, "save" },
    { "--project", .help = "Name no sandbox, and change only this project's defaults" },
    { 0 },
};

static const fp_example allow_examples[] = {
    { "forkpen net allow work packages '*.example.org:443'", "Takes effect at once" },
    { "forkpen net allow --project 127.0.0.1:5432", "New sandboxes here can reach your database" },
    { 0 },
};

const fp_command fp_command_net_allow = {
    .name = "net allow",
    .usage = "[NAME] RULE...",
    .summary = "Let a sandbox connect to more hosts",
    .details = "A rule is as for --allow-net. A project's defaults are kept outside the project, "
               "and count for the sandboxes that are made afterwards.",
    .examples = allow_examples,
    .options = change_options,
    .tool = &fp_tool_network_allow,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .reports = true,
    .run = change,
};

const fp_command fp_command_net_remove = {
    .name = "net remove",
    .usage = "[NAME] RULE...",
    .summary = "Take network rules away",
    .examples =
        (const fp_example[]){ { "forkpen net remove work packages", "Cuts its connections too" },
                              { 0 } },
    .options = change_options,
    .tool = &fp_tool_network_remove,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .reports = true,
    .run = change,
};

static int list(fp_invocation *cli)
{
    return !fp_cli_operand(cli, 0) && fp_cli_choose_project(cli) < 0 ? FP_EXIT_FAILURE
                                                                     : fp_cli_report(cli);
}

const fp_command fp_command_net_ls = {
    .name = "net ls",
    .usage = "[NAME]",
    .summary = "List a sandbox's network rules, or this project's defaults",
    .examples = (const fp_example[]){ { "forkpen net ls work", "Where it may connect" }, { 0 } },
    .tool = &fp_tool_network_list,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .reports = true,
    .run = list,
    .show = print_rules,
};
