#include "fronts/cli/commands.h"
#include "tools/tools.h"

static void print_reasons(const fp_invocation *cli, const json_t *reasons)
{
    g_autoptr(fp_table) table = fp_table_new(3);
    size_t i;
    const json_t *reason;
    json_array_foreach (reasons, i, reason) {
        fp_table_add(table, "%s", fp_cli_text(reason, "verdict"));
        fp_table_add(table, "%s", fp_cli_text(reason, "kind"));
        fp_table_add(table, "%s: %s", fp_cli_text(reason, "subject"), fp_cli_text(reason, "why"));
    }
    fp_table_print_whole(table, cli);
    if (json_array_size(reasons) == 0)
        fp_cli_print(cli, "it runs no command");
}

static void print_decision(const fp_invocation *cli, json_t *result)
{
    fp_cli_print(cli, "%s", fp_cli_text(result, "decision"));
    print_reasons(cli, json_object_get(result, "reasons"));
    size_t i;
    const json_t *text;
    json_array_foreach (json_object_get(result, "rules"), i, text)
        fp_cli_print(cli, "\"always\" would store %s", json_string_value(text));
    json_array_foreach (json_object_get(result, "skipped"), i, text)
        fp_cli_note(cli, "forkpen: skipped %s", json_string_value(text));
}

static int check(fp_invocation *cli)
{
    if (json_array_size(cli->operands) == 1)
        json_object_set(cli->args, "script", json_array_get(cli->operands, 0));
    else
        json_object_set(cli->args, "argv", cli->operands);
    return fp_cli_report(cli);
}

static const fp_example examples[] = {
    { "forkpen policy check -- 'make test > log && git push'", "See what a script would do" },
    { "forkpen policy check --provider host -- 'rm -r build'",
      "See the defaults where nothing isolates" },
    { 0 },
};

static const fp_option options[] = {
    { "--policy", "FILE", "policy" },
    { "--sandbox", "NAME", "sandbox" },
    { "--provider", "NAME", "provider" },
    { 0 },
};

const fp_command fp_command_policy_check = {
    .name = "policy check",
    .usage = "-- SCRIPT | CMD ARG...",
    .summary = "Say what a policy makes of a script, without running it",
    .details = "The first line is allow, ask or deny; the reasons follow. The exit status is 0 "
               "for all three. Several words are judged as a command with no shell.",
    .examples = examples,
    .options = options,
    .tool = &fp_tool_policy_check,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .reports = true,
    .run = check,
    .show = print_decision,
};
