#include "fronts/cli/tasks/task_follow.h"

#include <termios.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/stopping.h"
#include "base/text.h"
#include "drive/feed.h"
#include "fronts/cli/admin/request.h"
#include "tasks/task.h"

enum {
    POLL_S = 60
};

char *fp_describe_task_event(const json_t *event)
{
    static const char *const paths[][2] = {
        { "text" },
        { "summary" },
        { "answer" },
        { "diagnosis", "message" },
        { "question", "summary" },
        { "error", "message" },
    };
    if (fp_member_is(event, "type", "assessed"))
        return g_strdup_printf("%s, says the %s: %s", fp_cli_text(event, "action"),
                               fp_cli_text(event, "source"), fp_cli_text(event, "reason"));
    size_t steps = json_array_size(json_object_get(event, "steps"));
    if (steps)
        return g_strdup_printf("%zu step%s", steps, steps == 1 ? "" : "s");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const json_t *value = json_object_get(event, paths[i][0]);
        if (value)
            return g_strdup(paths[i][1] ? fp_cli_text(value, paths[i][1])
                                        : json_string_value(value));
    }
    return g_strdup("");
}

static void print_output(const fp_invocation *cli, const json_t *event)
{
    const fp_session *session = cli->session;
    const json_t *text = json_object_get(event, "text");
    bool is_error = fp_member_is(event, "stream", "stderr");
    g_autoptr(GString) shown = g_string_new(NULL);
    if (is_error ? session->err_is_terminal : session->out_is_terminal)
        fp_append_printable(shown, json_string_value(text), json_string_length(text), "\n\t");
    else
        g_string_append_len(shown, json_string_value(text), (gssize)json_string_length(text));
    fwrite(shown->str, 1, shown->len, is_error ? session->err : session->out);
    fflush(is_error ? session->err : session->out);
}

static void print_event(const fp_invocation *cli, const json_t *event)
{
    static const char *const noted[] = { "step_started",     "step_failed",      "assessed",
                                         "step_interrupted", "output_truncated", NULL };
    const char *type = fp_cli_text(event, "type");
    g_autofree char *detail = fp_describe_task_event(event);
    if (g_str_equal(type, "output"))
        print_output(cli, event);
    else if (g_strv_contains(noted, type))
        fp_cli_note(cli, "[%s] %s", fp_cli_text(event, "step"), *detail ? detail : type);
}

static void print_question(const fp_invocation *cli, const json_t *question)
{
    const json_t *diagnosis = json_object_get(question, "diagnosis");
    const json_t *assessment = json_object_get(question, "assessment");
    fp_cli_note(cli, "forkpen: step '%s' waits for %s %s: %s", fp_cli_text(question, "step"),
                fp_member_is(question, "kind", "password") ? "sudo's" : "your",
                fp_cli_text(question, "kind"), fp_cli_text(question, "summary"));
    if (fp_member_count(question, "failed_attempts"))
        fp_cli_note(cli, "  the last password was wrong (failed attempts: %d)",
                    (int)fp_member_count(question, "failed_attempts"));
    if (fp_member_text(question, "approval_id"))
        fp_cli_note(cli, "  that is a summary; `forkpen approvals %s` shows all that it allows",
                    fp_cli_text(question, "approval_id"));
    if (diagnosis)
        fp_cli_note(cli, "  %s: %s", fp_cli_text(diagnosis, "kind"),
                    fp_cli_text(diagnosis, "message"));
    if (json_object_get(diagnosis, "fix"))
        fp_cli_note(cli, "  fix: %s", fp_cli_text(diagnosis, "fix"));
    if (fp_member_is(assessment, "source", "critic"))
        fp_cli_note(cli, "  the critic would %s: %s", fp_cli_text(assessment, "action"),
                    fp_cli_text(assessment, "reason"));
}

int fp_cli_conclude_task(const fp_invocation *cli, const json_t *task)
{
    const char *id = fp_cli_text(task, "task_id");
    const json_t *question = json_object_get(task, "question");
    if (fp_member_is(task, "state", "failed"))
        return fp_cli_fail(cli, "task %s failed: %s", id,
                           fp_cli_text(json_object_get(task, "error"), "message"));
    if (fp_member_is(task, "state", "cancelled"))
        return fp_cli_fail(cli, "task %s was cancelled", id);
    if (!question)
        return 0;
    print_question(cli, question);
    fp_cli_note(cli, "  forkpen task answer %s %s", id,
                fp_member_is(question, "kind", "password") ? "--password"
                : fp_member_is(question, "kind", "input")  ? "--text TEXT"
                : fp_member_is(question, "kind", "review") ? "continue|retry|replan|stop"
                                                           : "allow|deny");
    return FP_EXIT_TASK_WAITS;
}

/* NULL if the person has gone. What was typed ahead is dropped. */
static json_t *read_line(const fp_invocation *cli, int terminal, const char *prompt, bool is_secret)
{
    char line[4096];
    struct termios usual;
    if (tcgetattr(terminal, &usual) < 0)
        return NULL;
    struct termios asking = usual;
    if (is_secret)
        asking.c_lflag = (usual.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    if (tcsetattr(terminal, TCSAFLUSH, &asking) < 0)
        return NULL;
    fputs(prompt, cli->session->err);
    fflush(cli->session->err);
    struct pollfd sources[] = { { terminal, POLLIN },
                                { cli->caller.connection, POLLRDHUP },
                                { fp_stopping_fd(), POLLIN } };
    fp_poll_until(sources, G_N_ELEMENTS(sources), G_MAXINT64);
    ssize_t size = fp_caller_is_gone(&cli->caller) ? -1 : read(terminal, line, sizeof line);
    tcsetattr(terminal, TCSAFLUSH, &usual);
    json_t *text =
        size > 0 && line[size - 1] == '\n' ? json_stringn_nocheck(line, (size_t)size - 1) : NULL;
    explicit_bzero(line, sizeof line);
    return text;
}

/* Returns whether the request is no longer pending. */
static bool ask_permission(fp_invocation *cli, const json_t *task)
{
    fp_terminal_asker room;
    fp_invocation asking = *cli;
    fp_cli_ask_at_terminal(&asking, &room);
    room.asker.ask(&room.asker, fp_cli_text(json_object_get(task, "question"), "approval_id"));
    g_autoptr(json_t) args = json_pack("{sO sO si}", "task_id", json_object_get(task, "task_id"),
                                       "after", json_object_get(task, "next_after"), "wait_s", 2);
    g_autoptr(json_t) news = fp_cli_call_tool(cli, "task_events", args, NULL);
    return json_array_size(json_object_get(news, "events")) > 0;
}

/* Returns whether anybody was there. */
static bool ask(fp_invocation *cli, const json_t *task)
{
    const json_t *question = json_object_get(task, "question");
    bool can_ask = cli->session->err_is_terminal && !cli->json;
    fp_autoclose int terminal = can_ask ? fp_session_open_terminal(cli->session) : -1;
    if (terminal < 0)
        return false;
    if (fp_member_is(question, "kind", "permission"))
        return ask_permission(cli, task);
    bool is_secret = fp_member_is(question, "kind", "password");
    bool is_review = fp_member_is(question, "kind", "review");
    g_autofree char *choices = fp_cli_describe(json_object_get(question, "choices"));
    g_autofree char *prompt = is_review
                                  ? g_strdup_printf("Choose (%s): ", choices)
                                  : g_strdup(is_secret ? "Password (not shown): " : "Answer: ");
    print_question(cli, question);
    g_autoptr(json_t) line = read_line(cli, terminal, prompt, is_secret);
    if (!line)
        return false;
    g_autoptr(json_t) args = json_pack("{sO sO sO}", "task_id", json_object_get(task, "task_id"),
                                       "question", json_object_get(question, "id"),
                                       is_secret   ? "password"
                                       : is_review ? "answer"
                                                   : "text",
                                       line);
    json_decref(fp_cli_call_tool(cli, "task_answer", args, NULL));
    return true;
}

static int finish(fp_invocation *cli, const json_t *task)
{
    g_autoptr(json_t) args = json_pack("{sO}", "task_id", json_object_get(task, "task_id"));
    g_autoptr(json_t) whole = cli->json ? fp_cli_call_tool(cli, "task_status", args, NULL) : NULL;
    if (whole)
        fp_cli_print_json(cli, whole);
    if (fp_member_is(task, "state", "completed"))
        fp_cli_hint(cli, "task %s completed in the sandbox %s", fp_cli_text(task, "task_id"),
                    fp_cli_text(task, "sandbox"));
    return fp_cli_conclude_task(cli, task);
}

int fp_cli_follow_task(fp_invocation *cli, const char *id, json_int_t after)
{
    for (bool waits = false; !fp_caller_is_gone(&cli->caller);) {
        g_autoptr(json_t) args = json_pack("{so sI so*}", "task_id", fp_json_bytes(id), "after",
                                           after, "wait_s", waits ? json_integer(POLL_S) : NULL);
        g_autoptr(json_t) task = fp_cli_call_tool(cli, "task_events", args, NULL);
        if (!task)
            return FP_EXIT_FAILURE;
        const json_t *events = json_object_get(task, "events");
        for (size_t i = 0; !cli->json && i < json_array_size(events); i++)
            print_event(cli, json_array_get(events, i));
        after = fp_member_count(task, "next_after");
        waits = fp_member_is(task, "state", "running");
        if (!waits && after == fp_member_count(task, "last_event") &&
            !(json_object_get(task, "question") && ask(cli, task)))
            return finish(cli, task);
    }
    return fp_cli_fail(
        cli, "the server is stopping; `forkpen task wait %s` takes the task up again", id);
}
