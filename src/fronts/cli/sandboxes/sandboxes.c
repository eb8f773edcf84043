#include "base/units.h"
#include "fronts/cli/commands.h"
#include "tools/tools.h"

static void add_age(fp_table *table, const char *time)
{
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(time, NULL);
    int64_t seconds = then ? g_get_real_time() / G_USEC_PER_SEC - g_date_time_to_unix(then) : 0;
    fp_table_add(table, "%s ago", fp_format_duration((double)MAX(seconds, 1)).text);
}

static void add_value(fp_table *table, json_t *value)
{
    g_autofree char *text = fp_cli_describe(value);
    fp_table_add(table, "%s", text);
}

void fp_cli_print_rows(const fp_invocation *cli, const fp_column *columns, json_t *rows)
{
    size_t count = 0;
    while (columns[count].heading)
        count++;
    g_autoptr(fp_table) table = fp_table_new(count);
    for (size_t i = 0; i < count; i++)
        fp_table_add(table, "%s", columns[i].heading);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        for (size_t i = 0; i < count; i++) {
            if (g_str_equal(columns[i].field, "created"))
                add_age(table, fp_cli_text(row, "created"));
            else
                add_value(table, json_object_get(row, columns[i].field));
        }
    }
    fp_table_print(table, cli);
}

static void print_sandboxes(const fp_invocation *cli, json_t *sandboxes)
{
    static const fp_column columns[] = {
        { "NAME", "name" },       { "STATE", "state" },
        { "CREATED", "created" }, { "EXIT", "exit_code" },
        { "CHANGES", "changes" }, { "PROJECT", "project" },
        { "COMMAND", "command" }, { 0 },
    };
    fp_cli_print_rows(cli, columns, sandboxes);
}

static void print_listed(const fp_invocation *cli, json_t *sandboxes)
{
    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        json_t *row = json_array_get(sandboxes, i);
        g_autofree char *key = fp_tenant_qualify(json_string_value(json_object_get(row, "tenant")),
                                                 fp_cli_text(row, "name"));
        json_object_set_new(row, "name", json_string(key));
        if (fp_cli_option(cli, "-q"))
            fp_cli_print(cli, "%s", fp_cli_text(row, "name"));
    }
    if (!fp_cli_option(cli, "-q"))
        print_sandboxes(cli, sandboxes);
}

static int list(fp_invocation *cli)
{
    if (fp_cli_option(cli, "--here")) {
        fp_error err;
        g_autofree char *project = fp_caller_path(&cli->caller, ".", &err);
        if (!project)
            return fp_cli_fail(cli, "%s", err.message);
        json_object_set_new(cli->args, "project", fp_json_bytes(project));
    }
    fp_listing listing = { "sandboxes", .print = print_listed };
    if (!fp_cli_option(cli, "-q"))
        listing.none =
            "No sandboxes. `forkpen run` keeps one that is named or changes the project.";
    return fp_cli_show_rows(cli, &listing, fp_cli_call_paged(cli, listing.member));
}

static const fp_option ls_options[] = {
    { "--here", .help = "Only those of the current project" },
    { "--label", "KEY=VALUE", "labels" },
    { "-q", .help = "Only their names" },
    { 0 },
};

const fp_command fp_command_ls = {
    .name = "ls",
    .summary = "List sandboxes",
    .examples = (const fp_example[]){ { "forkpen ls --here", "This project's sandboxes" }, { 0 } },
    .options = ls_options,
    .tool = &fp_tool_sandbox_list,
    .reports = true,
    .run = list,
};

static void print_sandbox(const fp_invocation *cli, json_t *sandbox)
{
    json_object_del(sandbox, "created_us");
    if (!json_is_object(json_object_get(sandbox, "skill")))
        json_object_del(sandbox, "tools");
    json_object_set(sandbox, "skill", json_object_get(json_object_get(sandbox, "skill"), "name"));
    if (json_object_get(sandbox, "install_output"))
        json_object_set_new(sandbox, "install_output", json_string("--json has it"));
    fp_cli_print_fields(cli, sandbox);
}

const fp_command fp_command_info = {
    .name = "info",
    .usage = "NAME",
    .summary = "Show a sandbox's command, options and hidden files",
    .examples = (const fp_example[]){ { "forkpen info tidy --json", "For a script" }, { 0 } },
    .tool = &fp_tool_sandbox_info,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "sandbox",
    .reports = true,
    .show = print_sandbox,
};

int fp_cli_call_for_each(fp_invocation *cli)
{
    int status = 0;
    for (size_t i = 0; i < json_array_size(cli->operands); i++) {
        json_object_set(cli->args, cli->command->operand_arg, json_array_get(cli->operands, i));
        g_autoptr(json_t) result = fp_cli_call(cli);
        if (!result)
            status = FP_EXIT_FAILURE;
    }
    return status;
}

static const fp_example rm_examples[] = {
    { "forkpen rm tidy", "Throw one away" },
    { "forkpen rm $(forkpen ls --here -q)", "Throw away all of this project's" },
    { 0 },
};

const fp_command fp_command_rm = {
    .name = "rm",
    .usage = "NAME...",
    .summary = "Remove sandboxes and their changes",
    .details = "Whatever is running in them ends.",
    .examples = rm_examples,
    .options = (const fp_option[]){ { "--discard", NULL, "discard" }, { 0 } },
    .tool = &fp_tool_sandbox_remove,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_arg = "sandbox",
    .run = fp_cli_call_for_each,
};
