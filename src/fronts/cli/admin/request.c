#include "fronts/cli/admin/request.h"

#include <poll.h>
#include <termios.h>

#include "approvals/approvals.h"
#include "base/files.h"
#include "base/text.h"

static void print_field(FILE *out, const char *label, json_t *value)
{
    g_autofree char *text = fp_cli_describe(value);
    g_autofree char *safe = fp_printable(text);
    if (value && !json_is_null(value))
        fprintf(out, "  %-9s %s\n", label, safe);
}

/* Behind a margin, so that no line of it can pass for one of forkpen's. */
static void print_block(FILE *out, const char *label, const json_t *block)
{
    const char *text = json_string_value(block), *end = text + json_string_length(block);
    if (json_string_length(block) > 0)
        fprintf(out, "  %s\n", label);
    while (text < end) {
        const char *newline = memchr(text, '\n', end - text), *stop = newline ? newline : end;
        g_autoptr(GString) line = g_string_new("    | ");
        fp_append_printable(line, text, stop - text, "\t");
        fprintf(out, "%s\n", line->str);
        text = stop + 1;
    }
}

static void print_arguments(FILE *out, json_t *arguments)
{
    const char *name;
    json_t *value;
    json_object_foreach (arguments, name, value) {
        const char *text = json_string_value(value);
        if (text && strcspn(text, "\n") < json_string_length(value))
            print_block(out, name, value);
        else
            print_field(out, name, value);
    }
}

static void print_each(FILE *out, const char *label, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        const char *path = json_string_value(json_object_get(item, "path"));
        const char *status = json_string_value(json_object_get(item, "status"));
        g_autofree char *text = !path ? NULL
                                : status
                                    ? g_strconcat(status, " ", path, NULL)
                                    : g_strconcat(path, ": ", fp_cli_text(item, "reason"), NULL);
        g_autoptr(json_t) line = text ? fp_json_bytes(text) : json_incref(item);
        print_field(out, i == 0 ? label : "", line);
    }
}

void fp_request_print(FILE *out, json_t *request)
{
    g_autofree char *subject = fp_printable(fp_cli_text(request, "subject"));
    fprintf(out, "%s  %s\n", fp_cli_text(request, "id"), subject);
    static const char *const fields[] = { "kind", "why", "sandbox", "step", "expires", "reason" };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        print_field(out, fields[i], json_object_get(request, fields[i]));
    if (json_string_length(json_object_get(request, "realm")) > 0)
        print_field(out, "project", json_object_get(request, "realm"));
    print_arguments(out, json_object_get(request, "args"));
    print_field(out, "exit", json_object_get(request, "exit_code"));
    print_block(out, "stdout", json_object_get(request, "stdout"));
    print_block(out, "stderr", json_object_get(request, "stderr"));
    print_each(out, "changed", json_object_get(request, "changed"));
    print_block(out, "patch", json_object_get(request, "patch"));
    if (json_is_true(json_object_get(request, "truncated")) ||
        json_object_get(request, "next_offset"))
        fputs("  NOT ALL IS SHOWN: a request holds 1,000 files and 1 MiB of patch\n", out);
    print_each(out, "note", json_object_get(request, "notes"));
    print_each(out, "hooks", json_object_get(request, "hooks"));
    print_each(out, "always", json_object_get(request, "always"));
}

/* NULL if the request was answered elsewhere meanwhile, or the person has gone. */
static char *read_line(int terminal, int connection, const char *id)
{
    char line[1024];
    struct pollfd sources[] = { { terminal, POLLIN }, { connection, POLLRDHUP } };
    do {
        gint64 soon = g_get_monotonic_time() + G_USEC_PER_SEC / 4;
        if (fp_approval_wait(id, soon, terminal, POLLIN) != FP_APPROVAL_PENDING ||
            fp_approvals_are_closed() || poll(sources, 2, 0) < 0 || sources[1].revents)
            return NULL;
    } while (!sources[0].revents);
    ssize_t size = read(terminal, line, sizeof line);
    bool is_whole = size > 0 && (line[size - 1] == '\n' || line[size - 1] == '\r');
    return is_whole ? g_strstrip(g_strndup(line, (size_t)size)) : NULL;
}

static void give_answer(fp_invocation *cli, const char *id, const char *line, bool offers_always)
{
    g_auto(GStrv) words = g_strsplit(*line ? line : "n", " ", 2);
    bool always =
        offers_always && g_strv_contains((const char *const[]){ "a", "always", NULL }, line);
    bool yes = always || g_strv_contains((const char *const[]){ "y", "yes", NULL }, line);
    g_autoptr(json_t) args = json_pack("{ss so*}", "approval_id", id, yes ? "always" : "reason",
                                       yes ? json_boolean(always) : fp_json_bytes(words[1]));
    fp_invocation answering = *cli;
    answering.caller = cli->session->caller;
    json_decref(
        fp_cli_call_tool(&answering, yes ? "approval_approve" : "approval_deny", args, NULL));
}

static void ask(fp_asker *self, const char *id)
{
    fp_error ignored;
    fp_invocation *cli = ((fp_terminal_asker *)self)->cli;
    fp_autoclose int terminal = fp_session_open_terminal(cli->session);
    g_autoptr(json_t) request = terminal < 0 ? NULL : fp_approval_describe(id, NULL, &ignored);
    if (!request)
        return;
    bool offers_always = json_object_get(request, "always");
    /* Neither what was typed ahead, nor a reply that earlier output drew from the terminal. */
    tcflush(terminal, TCIFLUSH);
    /* An earlier command may have left the terminal hiding or garbling its text. */
    fputs("\033[m\033(B\017forkpen: approval needed\n", cli->session->err);
    fp_request_print(cli->session->err, request);
    fprintf(cli->session->err,
            "Allow? y = once, %sn [REASON] = deny: ", offers_always ? "a = always, " : "");
    fflush(cli->session->err);
    g_autofree char *line = read_line(terminal, cli->caller.connection, id);
    if (line)
        give_answer(cli, id, line, offers_always);
    else
        fputc('\n', cli->session->err);
}

void fp_cli_ask_at_terminal(fp_invocation *cli, fp_terminal_asker *room)
{
    *room = (fp_terminal_asker){ { ask }, cli };
    cli->caller.asker = cli->session->err_is_terminal ? &room->asker : NULL;
}
