#include "fronts/cli/help/help.h"

#include <string.h>

#include "fronts/cli/commands.h"
#include "fronts/cli/parse.h"

enum {
    NARROWEST = 50,
    WIDEST = 100,
    SECOND_COLUMN = 22
};

typedef struct {
    FILE *out;
    int width;
} page;

static const fp_example first_steps[] = {
    { "forkpen run -- sh -c 'make && rm -rf docs'", "Run it; the project itself is not touched" },
    { "forkpen diff --stat", "See what it changed" },
    { "forkpen apply", "Write those changes to the project" },
    { 0 },
};

char *fp_help_synopsis(const fp_command *command)
{
    return g_strchomp(g_strconcat("forkpen ", command->name, " [OPTIONS] ", command->usage, NULL));
}

char *fp_help_option_name(const fp_option *option)
{
    return g_strjoin(" ", option->flag, option->value, NULL);
}

char *fp_help_option_text(const fp_command *command, const fp_option *option)
{
    const fp_arg *arg = fp_option_arg(command, option);
    bool repeats = arg && (arg->type == FP_STRINGS || arg->type == FP_STRING_MAP);
    const char *help = option->help || !arg ? option->help : arg->help;
    return g_strconcat(help, repeats ? " (repeatable)" : "", NULL);
}

/* The cursor is already at `indent`. */
static void print_wrapped(const page *help, int indent, const char *text)
{
    for (int column = indent; *text; text += *text != '\0') {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > help->width)
            column = fprintf(help->out, "\n%*s", indent, "") - 1;
        column += fprintf(help->out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    fputc('\n', help->out);
}

static void print_item(const page *help, const char *name, const char *text)
{
    int column = fprintf(help->out, "  %-*s ", SECOND_COLUMN - 3, name);
    print_wrapped(help, column, text);
}

static void print_examples(const page *help, const fp_example *example)
{
    if (example)
        fputs("\nExamples:\n", help->out);
    for (; example && example->line; example++)
        fprintf(help->out, "  # %s\n  %s\n", example->help, example->line);
}

static const fp_command_family *find_family(const char *name)
{
    const fp_command_family *family = fp_command_families;
    while (family->name && !g_str_equal(family->name, name))
        family++;
    return family->name ? family : NULL;
}

/* The second word of the command's name, if `parent` is its first. */
static const char *name_under(const char *parent, const fp_command *command)
{
    size_t length = strlen(parent);
    bool is_under = g_str_has_prefix(command->name, parent) && command->name[length] == ' ';
    return is_under ? command->name + length + 1 : NULL;
}

/* One line for a command and those under the same first word. Returns the command after them. */
static const fp_command *const *print_family(const page *help, const fp_command *const *command)
{
    g_autofree char *name = g_strndup((*command)->name, strcspn((*command)->name, " "));
    const fp_command_family *family = find_family(name);
    g_autoptr(GString) text = g_string_new(family ? family->summary : (*command)->summary);
    const char *separator = ": ";
    if (!name_under(name, *command)) {
        separator = ". Also: ";
        command++;
    }
    for (; *command && name_under(name, *command); command++, separator = ", ")
        g_string_append_printf(text, "%s%s", separator, name_under(name, *command));
    print_item(help, name, text->str);
    return command;
}

static void print_overview(const page *help)
{
    fputs("Usage: forkpen [-C DIR] COMMAND [OPTIONS]\n\n", help->out);
    print_wrapped(help, 0, "Runs commands in a sandbox that sees the project copy-on-write.");
    const fp_command_group *group = fp_command_groups;
    for (const fp_command *const *command = fp_all_commands; *command;) {
        if (*command == group->first)
            fprintf(help->out, "\n%s:\n", group++->heading);
        command = print_family(help, command);
    }
    print_examples(help, first_steps);
    fputs("\nSee `forkpen help COMMAND` for its options or subcommands.\n", help->out);
}

static void print_subcommands(const page *help, const char *heading, const char *parent)
{
    for (const fp_command *const *command = fp_all_commands; *command; command++) {
        if (name_under(parent, *command)) {
            fputs(heading, help->out);
            heading = "";
            print_item(help, (*command)->name, (*command)->summary);
        }
    }
}

static void print_command(const page *help, const fp_command *command)
{
    g_autofree char *synopsis = fp_help_synopsis(command);
    g_autofree char *about = g_strconcat(command->summary, ". ", command->details, NULL);
    fprintf(help->out, "Usage: %s\n\n", synopsis);
    print_wrapped(help, 0, about);
    fputs("\nOptions:\n", help->out);
    const fp_option *option;
    for (size_t i = 0; (option = fp_command_option_at(command, i)); i++) {
        g_autofree char *name = fp_help_option_name(option);
        g_autofree char *text = fp_help_option_text(command, option);
        print_item(help, name, text);
    }
    print_examples(help, command->examples);
    print_subcommands(help, "\nSee also:\n", command->name);
}

static page page_for(FILE *out, unsigned columns)
{
    return (page){ out, columns ? CLAMP((int)columns, NARROWEST, WIDEST) : WIDEST };
}

void fp_help_print(const fp_command *command, FILE *out, unsigned columns)
{
    const page help = page_for(out, columns);
    if (command)
        print_command(&help, command);
    else
        print_overview(&help);
}

static int show_help(fp_invocation *cli)
{
    if (fp_cli_option(cli, "--markdown")) {
        fp_reference_print(cli->session->out);
        return 0;
    }
    fp_error err;
    g_auto(GStrv) words = fp_json_strv(cli->operands);
    if (*words && !words[1] && find_family(*words) && !fp_cli_option(cli, "--man")) {
        const page help = page_for(cli->session->out, cli->session->columns);
        print_subcommands(&help, "Commands:\n", *words);
        return 0;
    }
    const fp_command *command = NULL;
    int used;
    if (*words && !(command = fp_command_find(words, (int)g_strv_length(words), &used, &err)))
        return fp_cli_misuse(cli, "%s", err.message);
    if (fp_cli_option(cli, "--man"))
        fp_man_print(command, cli->session->out);
    else
        fp_help_print(command, cli->session->out, cli->session->columns);
    return 0;
}

const fp_command fp_command_help = {
    .name = "help",
    .usage = "[COMMAND]",
    .summary = "Show a command's options and examples",
    .examples =
        (const fp_example[]){ { "forkpen help run", "The same as `forkpen run --help`" }, { 0 } },
    .options =
        (const fp_option[]){
            { "--markdown", .help = "Print the reference of all commands and tools" },
            { "--man", .help = "Print it as a manual page" },
            { 0 },
        },
    .max_operands = 2,
    .run = show_help,
};

static int show_version(fp_invocation *cli)
{
    fp_cli_print(cli, "forkpen %s", FP_VERSION);
    return 0;
}

const fp_command fp_command_version = {
    .name = "version",
    .summary = "Print forkpen's version",
    .examples = (const fp_example[]){ { "forkpen --version", "The same, as an option" }, { 0 } },
    .run = show_version,
};
