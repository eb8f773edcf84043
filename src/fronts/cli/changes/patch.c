#include "fronts/cli/changes/patch.h"

#include <string.h>

#include "base/files.h"
#include "base/text.h"

const fp_option fp_patch_flags[] = {
    { "--stat", .help = "Only the number of changed lines in each file" },
    { "--name-status", .help = "Only A, M or D, a tab and the path" },
    { "-z", .help = "With --name-status: end each field with a NUL, and quote nothing" },
    { 0 },
};

/* Stands between a diff and a terminal. It works on whole lines, so no character is split. */
typedef struct {
    FILE *out;
    bool colour;
    bool in_hunk;
    GString *line;
} display;

static const char *colour_of(display *shown, const char *line)
{
    if (g_str_has_prefix(line, "diff "))
        shown->in_hunk = false;
    if (g_str_has_prefix(line, "@@")) {
        shown->in_hunk = true;
        return "36";
    }
    if (!shown->in_hunk)
        return "1";
    return *line == '+' ? "32" : *line == '-' ? "31" : NULL;
}

static void show_line(display *shown)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    fp_append_printable(safe, shown->line->str, shown->line->len, "\t");
    const char *colour = shown->colour ? colour_of(shown, safe->str) : NULL;
    if (colour)
        fprintf(shown->out, "\033[%sm%s\033[m\n", colour, safe->str);
    else
        fprintf(shown->out, "%s\n", safe->str);
    g_string_truncate(shown->line, 0);
}

static ssize_t show(void *context, const char *bytes, size_t size)
{
    display *shown = context;
    const char *end = bytes + size;
    for (const char *newline; (newline = memchr(bytes, '\n', end - bytes)); bytes = newline + 1) {
        g_string_append_len(shown->line, bytes, newline - bytes);
        show_line(shown);
    }
    g_string_append_len(shown->line, bytes, end - bytes);
    return ferror(shown->out) ? 0 : (ssize_t)size;
}

static json_t *call_for_terminal(fp_invocation *cli, bool is_patch)
{
    const char *no_colour = g_environ_getenv(cli->caller.environment, "NO_COLOR");
    bool is_dumb = g_strcmp0(g_environ_getenv(cli->caller.environment, "TERM"), "dumb") == 0;
    g_autoptr(GString) line = g_string_new(NULL);
    display shown = { cli->session->out, is_patch && !is_dumb && !(no_colour && *no_colour),
                      .line = line };
    g_autoptr(FILE) stream = fopencookie(&shown, "w", (cookie_io_functions_t){ .write = show });
    cli->caller.stream = stream;
    json_t *result = fp_cli_call(cli);
    cli->caller.stream = NULL;
    if (fflush(stream) == 0 && line->len)
        show_line(&shown);
    return result;
}

json_t *fp_cli_call_streamed(fp_invocation *cli)
{
    cli->caller.stream = cli->session->out;
    return cli->session->out_is_terminal ? call_for_terminal(cli, false) : fp_cli_call(cli);
}

/* One result, with the files of every page and the patch of the first. */
static json_t *call_for_json(fp_invocation *cli)
{
    g_autoptr(json_t) whole = fp_cli_call(cli);
    for (json_t *next; (next = json_object_get(whole, "next_offset"));) {
        json_object_set(cli->args, "offset", next);
        json_object_set(cli->args, "sandbox", json_object_get(whole, "sandbox"));
        json_object_set(cli->args, "step", json_object_get(whole, "step"));
        json_object_del(cli->args, "snapshot");
        g_autoptr(json_t) page = fp_cli_call(cli);
        if (!page)
            return NULL;
        json_array_extend(json_object_get(whole, "changed"), json_object_get(page, "changed"));
        if (json_object_set(whole, "next_offset", json_object_get(page, "next_offset")) < 0)
            json_object_del(whole, "next_offset");
        if (json_object_get(whole, "patch"))
            json_object_set_new(whole, "truncated", json_true());
    }
    return g_steal_pointer(&whole);
}

void fp_cli_print_notes(const fp_invocation *cli, const json_t *result)
{
    const json_t *notes = json_object_get(result, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        fp_cli_note(cli, "%s", json_string_value(json_array_get(notes, i)));
}

int fp_cli_print_patch(fp_invocation *cli)
{
    bool stat = fp_cli_option(cli, "--stat"), names = fp_cli_option(cli, "--name-status");
    bool raw = fp_cli_option(cli, "-z"), on_terminal = cli->session->out_is_terminal;
    if (stat && names)
        return fp_cli_misuse(cli, "choose one of --stat and --name-status");
    if (raw && !names)
        return fp_cli_misuse(cli, "-z goes with --name-status");
    const char *list = raw && !on_terminal ? "name_status_z" : "name_status";
    json_object_set_new(cli->args, "format", json_string(stat ? "stat" : names ? list : "patch"));
    if (on_terminal && !cli->json)
        json_object_set_new(cli->args, "no_binary", json_true());
    cli->caller.stream = cli->json ? NULL : cli->session->out;
    g_autoptr(json_t) result = cli->json     ? call_for_json(cli)
                               : on_terminal ? call_for_terminal(cli, !stat && !names)
                                             : fp_cli_call(cli);
    if (!result)
        return FP_EXIT_FAILURE;
    if (cli->json)
        fp_cli_print_json(cli, result);
    else
        fp_cli_print_notes(cli, result);
    return 0;
}
