#include "base/files.h"
#include "base/units.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

static const fp_option of_a_tenant[] = { { "--tenant", "NAME", "tenant" }, { 0 } };

static void add_outcome(fp_table *table, const json_t *row)
{
    const json_t *result = json_object_get(row, "result");
    const json_t *exit_code = json_object_get(result, "exit_code");
    bool ran_command = json_object_get(result, "usage") != NULL;
    if (ran_command && json_is_number(exit_code))
        fp_table_add(table, "exit %.0f", json_number_value(exit_code));
    else if (json_is_true(json_object_get(row, "ok")))
        fp_table_add(table, "ok");
    else
        fp_table_add(table, "%s", fp_cli_text(json_object_get(row, "error"), "code"));
}

static void add_row(fp_table *table, const json_t *row)
{
    json_t *args = json_object_get(row, "args"), *argv = json_object_get(args, "argv");
    const json_t *elapsed = json_object_get(row, "elapsed_ms");
    g_autofree char *what = fp_cli_describe(json_is_array(argv) ? argv : args);
    fp_table_add(table, "%.0f", json_number_value(json_object_get(row, "seq")));
    fp_table_add(table, "%.19sZ", fp_cli_text(row, "time"));
    fp_table_add(table, "%s", fp_cli_text(json_object_get(row, "caller"), "role"));
    fp_table_add(table, "%s", fp_cli_text(row, "tool"));
    add_outcome(table, row);
    fp_table_add(
        table, "%s",
        json_is_number(elapsed) ? fp_format_duration(json_number_value(elapsed) / 1000).text : "-");
    fp_table_add(table, "%s", what);
}

static void print_calls(const fp_invocation *cli, json_t *result)
{
    static const char *const headings[] = { "ROW",     "TIME", "ROLE",     "TOOL",
                                            "OUTCOME", "TOOK", "ARGUMENTS" };
    g_autoptr(fp_table) table = fp_table_new(G_N_ELEMENTS(headings));
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        fp_table_add(table, "%s", headings[i]);
    const json_t *rows = json_object_get(result, "rows");
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(table, json_array_get(rows, i));
    fp_table_print(table, cli);
    const json_t *next = json_object_get(result, "next_offset");
    if (next)
        fp_cli_hint(cli, "For earlier calls: forkpen ledger --until %lld",
                    json_integer_value(next));
}

static const fp_option list_options[] = {
    { "-n", "COUNT", "limit" },
    { "--until", "ROW", "offset" },
    { 0 },
};

const fp_command fp_command_ledger = {
    .name = "ledger",
    .summary = "Show the latest calls, refusals too",
    .examples =
        (const fp_example[]){ { "forkpen ledger -n 1 --json", "The last call in full" }, { 0 } },
    .options = list_options,
    .shared_options = of_a_tenant,
    .tool = &fp_tool_ledger_list,
    .reports = true,
    .show = print_calls,
};

static int export(fp_invocation *cli)
{
    cli->caller.stream = cli->session->out;
    return fp_cli_report(cli);
}

const fp_command fp_command_ledger_export = {
    .name = "ledger export",
    .summary = "Write the whole ledger as JSON Lines",
    .examples =
        (const fp_example[]){ { "forkpen ledger export > audit.jsonl", "Keep a copy" }, { 0 } },
    .shared_options = of_a_tenant,
    .tool = &fp_tool_ledger_export,
    .reports = true,
    .run = export,
};

static void print_verdict(const fp_invocation *cli, json_t *result)
{
    fp_cli_print(cli, "ok: %lld rows, head %s", json_integer_value(json_object_get(result, "rows")),
                 fp_cli_text(result, "head"));
    if (json_object_get(result, "dropped"))
        fp_cli_print(cli, "The first %lld were dropped by the retention setting",
                     json_integer_value(json_object_get(result, "dropped")));
    if (json_object_get(result, "erased"))
        fp_cli_print(cli, "%lld of them were erased with their tenant",
                     json_integer_value(json_object_get(result, "erased")));
}

static int verify(fp_invocation *cli)
{
    const char *file = fp_cli_operand(cli, 0);
    g_autoptr(FILE) input = NULL;
    if (g_strcmp0(file, "-") == 0 || g_strcmp0(file, "/dev/stdin") == 0) {
        if (!(cli->caller.input = input = fp_cli_open_stdin(cli)))
            return FP_EXIT_FAILURE;
    }
    g_autoptr(json_t) error = NULL;
    g_autoptr(json_t) result = fp_cli_call_tool(cli, cli->command->tool->name, cli->args, &error);
    if (!result && cli->json)
        fp_cli_print_json(cli, error);
    return fp_cli_show(cli, result);
}

static const fp_example verify_examples[] = {
    { "forkpen ledger verify", "Check the ledger, and print its head's hash to keep elsewhere" },
    { "forkpen ledger verify audit.jsonl --anchor \"$head\"", "Check an export against that hash" },
    { 0 },
};

const fp_command fp_command_ledger_verify = {
    .name = "ledger verify",
    .usage = "[FILE | -]",
    .summary = "Check the ledger, or an export of it",
    .details = "It names the first row that was changed, removed or moved.",
    .examples = verify_examples,
    .options = (const fp_option[]){ { "--anchor", "HASH", "anchor" }, { 0 } },
    .shared_options = of_a_tenant,
    .tool = &fp_tool_ledger_verify,
    .max_operands = 1,
    .operand_arg = "file",
    .reports = true,
    .run = verify,
    .show = print_verdict,
};

static void print_retention(const fp_invocation *cli, json_t *result)
{
    double age_s = json_number_value(json_object_get(result, "age_s"));
    json_int_t rows = json_integer_value(json_object_get(result, "rows"));
    if (age_s > 0)
        fp_cli_print(cli, "Rows are kept for %s.", fp_format_duration(age_s).text);
    if (rows)
        fp_cli_print(cli, "The newest %lld rows are kept at most.", rows);
    else if (age_s <= 0)
        fp_cli_print(cli, "Every row is kept.");
}

/* Days or months, read as seconds or minutes, would drop nearly every row for good. */
static int retain(fp_invocation *cli)
{
    const char *age = fp_cli_option(cli, "--age");
    if (age && strchr(G_CSET_DIGITS ".mM", age[strlen(age) - 1]))
        return fp_cli_misuse(
            cli, "--age needs a unit that cannot be mistaken, such as 90d, 12h or 30min");
    return fp_cli_report(cli);
}

const fp_command fp_command_ledger_retention = {
    .name = "ledger retention",
    .summary = "Show or set how much of the ledger is kept",
    .details = "What it drops is gone for good, so export it first.",
    .examples =
        (const fp_example[]){ { "forkpen ledger retention --age 90d", "Jobs' logs too" }, { 0 } },
    .options = (const fp_option[]){ { "--age", "D", "age_s" },
                                    { "--rows", "N", "rows" },
                                    { "--keep-all", NULL, "keep_all" },
                                    { 0 } },
    .tool = &fp_tool_ledger_retention,
    .reports = true,
    .run = retain,
    .show = print_retention,
};
