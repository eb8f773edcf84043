#include "fronts/cli/supplies/skill.h"

#include "fronts/cli/commands.h"
#include "tools/tools.h"

static char *joined(const json_t *list)
{
    g_auto(GStrv) items = fp_json_strv(list);
    return g_strjoinv(", ", items);
}

void fp_cli_warn_of_skill(const fp_invocation *cli, const json_t *result)
{
    g_auto(GStrv) warnings = fp_json_strv(json_object_get(result, "warnings"));
    g_auto(GStrv) left_out = fp_json_strv(json_object_get(result, "not_installed"));
    g_autofree char *unknown = joined(json_object_get(result, "unknown_tools"));
    for (char **warning = warnings; *warning; warning++)
        fp_cli_note(cli, "forkpen: the skill: %s", *warning);
    for (char **line = left_out; *line; line++)
        fp_cli_note(cli, "forkpen: %s", *line);
    if (*unknown)
        fp_cli_note(cli, "forkpen: the skill declares unknown tools, which give it nothing: %s",
                    unknown);
}

static void add_row(fp_table *table, const char *label, const char *text)
{
    if (!*text)
        return;
    fp_table_add(table, "%s", label);
    fp_table_add(table, "%s", text);
}

static void print_skill(const fp_invocation *cli, json_t *skill)
{
    const json_t *declared = json_object_get(skill, "tools");
    g_autofree char *tools = joined(declared);
    g_autofree char *disallowed = joined(json_object_get(skill, "disallowed_tools"));
    g_autofree char *requirements = joined(json_object_get(skill, "requirements"));
    g_auto(GStrv) suggestions = fp_json_strv(json_object_get(skill, "install_lines"));
    g_auto(GStrv) prompt = g_strsplit(fp_cli_text(skill, "system_prompt"), "\n", -1);
    g_autofree char *size = g_strdup_printf("%u lines; --json has them", g_strv_length(prompt));
    g_autoptr(fp_table) table = fp_table_new(2);
    add_row(table, "name", fp_cli_text(skill, "name"));
    add_row(table, "description", fp_cli_text(skill, "description"));
    add_row(table, "tools",
            *tools                    ? tools
            : json_is_array(declared) ? "none"
                                      : "not declared, so all");
    add_row(table, "disallowed", disallowed);
    add_row(table, "requirements", requirements);
    for (char **line = suggestions; *line; line++)
        add_row(table, "suggests", *line);
    add_row(table, "prompt", size);
    fp_table_print_whole(table, cli);
}

static int inspect(fp_invocation *cli)
{
    g_autoptr(json_t) skill = fp_cli_call(cli);
    if (fp_cli_show(cli, skill) != 0)
        return FP_EXIT_FAILURE;
    fp_cli_warn_of_skill(cli, skill);
    return 0;
}

const fp_command fp_command_skill_inspect = {
    .name = "skill inspect",
    .usage = "FILE",
    .summary = "Show what a skill file declares",
    .details = "FILE is a SKILL.md or its folder, a subagent file, or plain Markdown.",
    .examples =
        (const fp_example[]){ { "forkpen skill inspect SKILL.md --json", "With its prompt" },
                              { 0 } },
    .tool = &fp_tool_skill_inspect,
    .min_operands = 1,
    .max_operands = 1,
    .operand_arg = "skill",
    .reports = true,
    .run = inspect,
    .show = print_skill,
};
