#include <string.h>

#include "core/args.h"
#include "fronts/cli/commands.h"
#include "fronts/cli/help/help.h"
#include "fronts/cli/parse.h"
#include "tools/tools.h"

static const char introduction[] =
    "# Reference\n\n"
    "Written by `forkpen help --markdown` from the declarations in the code.\n\n"
    "## Commands\n\n"
    "Every command also takes `-C DIR` and `--help`. Durations are written `500ms`, `2s` or "
    "`1h30m`,\nand sizes `512m` or `2GiB`, in powers of 1024. The exit status is 0, 1 for failure "
    "or 2 for misuse,\nunless the command says otherwise.\n";

static const char tools_introduction[] =
    "\n## Tools\n\n"
    "`forkpen call TOOL JSON` calls one and prints an envelope: `ok`, `tool`, `request_id`, "
    "`input_sha256`,\n`output_sha256`, `elapsed_ms`, and `result` or `error` (`code`, `message`). "
    "An argument that is `null`\ncounts as left out. A duration is seconds or text, and a size is "
    "bytes or text. The values of secret\narguments never reach [the ledger](ledger.md). A paged "
    "list gives `next_offset` while there is more.\n";

static void print_cell(FILE *out, const char *text)
{
    for (; *text; text++)
        fprintf(out, "%s%c", *text == '|' ? "\\" : "", *text);
    fputs(" |\n", out);
}

static void print_command(FILE *out, const fp_command *command)
{
    g_autofree char *synopsis = fp_help_synopsis(command);
    fprintf(out, "\n### forkpen %s\n\n`%s`\n\n%s.%s%s\n", command->name, synopsis, command->summary,
            command->details ? " " : "", command->details ? command->details : "");
    const fp_option *option;
    for (size_t i = 0; strcmp((option = fp_command_option_at(command, i))->flag, "-C") != 0; i++) {
        g_autofree char *name = fp_help_option_name(option);
        g_autofree char *text = fp_help_option_text(command, option);
        fprintf(out, "%s| `%s` | ", i == 0 ? "\n| Option | Meaning |\n|---|---|\n" : "", name);
        print_cell(out, text);
    }
    fputs("\n```sh\n", out);
    for (const fp_example *example = command->examples; example && example->line; example++)
        fprintf(out, "# %s\n%s\n", example->help, example->line);
    fputs("```\n", out);
}

static void print_tool(FILE *out, const fp_tool *tool)
{
    fprintf(out, "\n### %s\n\n%s\n\nLeast role: %s. Effect: `%s`.\n", tool->name, tool->help,
            fp_role_name(tool->role), fp_effect_name(tool->effect));
    const fp_arg *arg;
    for (size_t i = 0; (arg = fp_tool_arg_at(tool, i)); i++) {
        g_autofree char *choices = arg->choices ? g_strjoinv(" or ", (char **)arg->choices) : NULL;
        fprintf(out, "%s| `%s` | %s%s%s%s | ",
                i == 0 ? "\n| Argument | Type | Meaning |\n|---|---|---|\n" : "", arg->name,
                choices ? choices : fp_arg_type_name(arg->type), arg->required ? ", required" : "",
                arg->secret ? ", secret" : "", arg->role > tool->role ? ", operator only" : "");
        print_cell(out, arg->help);
    }
}

void fp_reference_print(FILE *out)
{
    fputs(introduction, out);
    for (const fp_command *const *command = fp_all_commands; *command; command++)
        print_command(out, *command);
    fputs(tools_introduction, out);
    for (const fp_tool *const *tool = fp_all_tools; *tool; tool++)
        print_tool(out, *tool);
}
