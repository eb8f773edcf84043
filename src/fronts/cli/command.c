/* What a command's handler uses to call tools and to speak. */
#include "fronts/cli/command.h"

#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "core/args.h"
#include "core/dispatch.h"
#include "ledger/canonical.h"

enum {
    LARGEST_PAGE = 1000
};

G_GNUC_PRINTF(3, 0)
static void write_line(FILE *stream, const char *prefix, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    g_autoptr(GString) line = g_string_new(prefix);
    fp_append_printable(line, text, strlen(text), "");
    g_string_append_c(line, '\n');
    fwrite(line->str, 1, line->len, stream);
}

/* The two streams often share a terminal, where their lines must keep their order. */
G_GNUC_PRINTF(3, 0)
static void say(const fp_invocation *cli, const char *prefix, const char *format, va_list args)
{
    fflush(cli->session->out);
    write_line(cli->session->err, prefix, format, args);
    fflush(cli->session->err);
}

void fp_cli_print(const fp_invocation *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(cli->session->out, "", format, args);
    va_end(args);
}

void fp_cli_note(const fp_invocation *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(cli, "", format, args);
    va_end(args);
}

void fp_cli_hint(const fp_invocation *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (cli->session->err_is_terminal)
        say(cli, "", format, args);
    va_end(args);
}

static int status_of(const fp_invocation *cli, int usual)
{
    return cli->command && cli->command->runs_command ? FP_EXIT_NOT_RUN : usual;
}

int fp_cli_fail(const fp_invocation *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(cli, "forkpen: ", format, args);
    va_end(args);
    return status_of(cli, FP_EXIT_FAILURE);
}

int fp_cli_misuse(const fp_invocation *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(cli, "forkpen: ", format, args);
    va_end(args);
    return status_of(cli, FP_EXIT_USAGE);
}

void fp_cli_print_json(const fp_invocation *cli, json_t *value)
{
    g_autofree char *text =
        fp_json_text(value, cli->session->out_is_terminal ? JSON_INDENT(2) : JSON_COMPACT);
    g_autoptr(GString) inert = g_string_new(NULL);
    fp_append_inert_json(inert, text, strlen(text));
    g_string_append_c(inert, '\n');
    fwrite(inert->str, 1, inert->len, cli->session->out);
}

const char *fp_cli_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

static bool is_plain_word(const char *word)
{
    const char *at = word;
    while (g_ascii_isalnum(*at) || (*at && strchr("%+,-./:=@_", *at)) || (signed char)*at < 0)
        at++;
    return at > word && !*at;
}

char *fp_cli_describe(json_t *value)
{
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (!json_is_string(json_array_get(value, 0)))
        return !value || json_is_null(value) ? g_strdup("-") : fp_json_text(value, JSON_COMPACT);
    GString *line = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *word = fp_cli_describe(json_array_get(value, i));
        g_autofree char *quoted = is_plain_word(word) ? NULL : g_shell_quote(word);
        g_string_append_printf(line, "%s%s", i ? " " : "", quoted ? quoted : word);
    }
    return g_string_free(line, FALSE);
}

FILE *fp_cli_open_stdin(fp_invocation *cli)
{
    fp_error err;
    fp_autoclose int fd = fp_session_open_stdin(cli->session, &err);
    FILE *input = fd < 0 ? NULL : fdopen(fd, "r");
    if (input)
        fp_take_fd(&fd);
    else
        fp_cli_fail(cli, "%s", fd < 0 ? err.message : "standard input is not open for reading");
    return input;
}

json_t *fp_cli_call_tool(fp_invocation *cli, const char *tool, json_t *args, json_t **error)
{
    g_autoptr(json_t) envelope = fp_dispatch(&cli->caller, tool, args);
    json_t *failure = json_object_get(envelope, "error");
    if (!failure)
        return json_incref(json_object_get(envelope, "result"));
    fp_cli_fail(cli, "%s", fp_cli_text(failure, "message"));
    if (error)
        *error = json_incref(failure);
    return NULL;
}

json_t *fp_cli_call(fp_invocation *cli)
{
    return fp_cli_call_tool(cli, cli->command->tool->name, cli->args, NULL);
}

json_t *fp_cli_call_paged(fp_invocation *cli, const char *list)
{
    g_autoptr(json_t) all = json_array();
    for (;;) {
        g_autoptr(json_t) page = fp_cli_call(cli);
        if (!page)
            return NULL;
        json_array_extend(all, json_object_get(page, list));
        json_t *next = json_object_get(page, "next_offset");
        if (!json_is_integer(next))
            return g_steal_pointer(&all);
        json_object_set(cli->args, "offset", next);
        /* Each page costs a pass over the whole list. */
        if (fp_tool_arg(cli->command->tool, "limit"))
            json_object_set_new(cli->args, "limit", json_integer(LARGEST_PAGE));
    }
}

int fp_cli_show(const fp_invocation *cli, json_t *result)
{
    if (!result)
        return FP_EXIT_FAILURE;
    if (cli->json)
        fp_cli_print_json(cli, result);
    else if (cli->command->show)
        cli->command->show(cli, result);
    else if (cli->command->prints)
        fp_cli_print(cli, "%s", fp_cli_text(result, cli->command->prints));
    return 0;
}

int fp_cli_show_rows(const fp_invocation *cli, const fp_listing *listing, json_t *rows)
{
    g_autoptr(json_t) result = json_pack("{so}", listing->member, rows);
    if (!result || cli->json)
        return fp_cli_show(cli, result);
    if (json_array_size(rows) == 0) {
        if (listing->none)
            fp_cli_hint(cli, "%s", listing->none);
    } else if (listing->print) {
        listing->print(cli, rows);
    } else {
        fp_cli_print_rows(cli, listing->columns, rows);
    }
    return 0;
}

int fp_cli_report(fp_invocation *cli)
{
    const fp_listing *listing = cli->command->listing;
    if (listing)
        return fp_cli_show_rows(cli, listing, fp_cli_call_paged(cli, listing->member));
    g_autoptr(json_t) result = fp_cli_call(cli);
    return fp_cli_show(cli, result);
}
