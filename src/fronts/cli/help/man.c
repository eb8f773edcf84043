#include "fronts/cli/commands.h"
#include "fronts/cli/help/help.h"
#include "fronts/cli/parse.h"

/* One line of roff that shows this text as it is. */
static void print_text(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                                             : NULL;
        escape ? fputs(escape, out) : fputc(*text, out);
    }
    fputc('\n', out);
}

static void print_item(FILE *out, const char *name, const char *text)
{
    fputs(".TP\n.B\n", out);
    print_text(out, name);
    print_text(out, text);
}

static void print_head(FILE *out, const char *name, const char *summary, const char *synopsis)
{
    g_autofree char *page = g_strdelimit(g_strdup(name), " ", '-');
    g_autofree char *title = g_ascii_strup(page, -1);
    fprintf(out, ".TH %s 1 \"\" \"forkpen " FP_VERSION "\"\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n",
            title, page, summary);
    print_text(out, synopsis);
}

static void print_overview(FILE *out)
{
    print_head(out, "forkpen", "Run commands in a sandbox that sees the project copy-on-write",
               "forkpen [-C DIR] COMMAND [OPTIONS]");
    fputs(".SH COMMANDS\n", out);
    for (const fp_command *const *command = fp_all_commands; *command; command++) {
        g_autofree char *page = g_strdup_printf("forkpen-%s(1)", (*command)->name);
        print_item(out, g_strdelimit(page, " ", '-'), (*command)->summary);
    }
    fputs(".SH ENVIRONMENT\n", out);
    print_item(out, "FORKPEN_HOME", "One folder for all state, configuration and the socket");
}

void fp_man_print(const fp_command *command, FILE *out)
{
    if (!command) {
        print_overview(out);
        return;
    }
    g_autofree char *name = g_strconcat("forkpen ", command->name, NULL);
    g_autofree char *synopsis = fp_help_synopsis(command);
    g_autofree char *about = g_strconcat(command->summary, ". ", command->details, NULL);
    print_head(out, name, command->summary, synopsis);
    fputs(".SH DESCRIPTION\n", out);
    print_text(out, g_strchomp(about));
    fputs(".SH OPTIONS\n", out);
    const fp_option *option;
    for (size_t i = 0; (option = fp_command_option_at(command, i)); i++) {
        g_autofree char *flag = fp_help_option_name(option);
        g_autofree char *text = fp_help_option_text(command, option);
        print_item(out, flag, text);
    }
    fputs(command->examples ? ".SH EXAMPLES\n" : "", out);
    for (const fp_example *example = command->examples; example && example->line; example++)
        print_item(out, example->line, example->help);
    fputs(".SH SEE ALSO\n.BR forkpen (1)\n", out);
}
