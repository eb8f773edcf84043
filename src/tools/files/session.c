#include "tools/files/session.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/programs.h"
#include "base/text.h"
#include "base/units.h"
#include "core/target.h"
#include "live/away.h"
#include "live/command/budget.h"
#include "live/command/ending.h"
#include "live/visit.h"
#include "tools/files/rules.h"
#include "tools/running/command_call.h"

enum {
    TAKING_LONG_US = 20000,
    PROGRESS_EVERY_US = 200000,
    TIME_TO_TIDY_US = 1000000,
    READ_TIMEOUT_S = 30,
    PIPE_SIZE = 1 << 20,
};

const fp_arg fp_file_args[] = {
    FP_SANDBOX_ARG,
    { "timeout_s", FP_DURATION,
      "Give up after this long; by default 30s for a read, 2m for a write",
      .means = FP_IS_RUN_TIME },
    { 0 },
};

typedef struct {
    fp_file_session session; /* first, so that the rest can be found from it */
    fp_program program;
    fp_budget *budget;
    fp_process *process;
    fp_streams streams;
    gint64 deadline, report_at;
    bool took_long;
    fp_ending ending;
} running;

char *fp_file_session_named_path(const fp_file_session *session, const char *name)
{
    const char *path = fp_arg_string(session->call, name);
    if (!path || !*path)
        return g_strdup(".");
    return fp_path_within(path, "~") ? g_strconcat(session->settings->home, path + 1, NULL)
                                     : g_strdup(path);
}

char *fp_file_session_path(const fp_file_session *session, const char *name)
{
    g_autofree char *path = fp_file_session_named_path(session, name);
    return session->site ? fp_site_path(session->site, path) : g_steal_pointer(&path);
}

static int explain_ending(running *run, fp_error *err)
{
    const fp_process *process = run->process;
    g_auto(fp_outcome) outcome = { 0 };
    fp_limit limit = run->ending.limit;
    if (limit == FP_LIMIT_TIMEOUT)
        return fp_fail(
            err, FP_INTERRUPTED, "%s timed out after %s; ask for less, or raise timeout_s",
            run->session.call->tool->name, fp_format_duration(run->program.limits.timeout_s).text);
    if (process->report.failed_stage == FP_START_EXEC)
        return fp_fail(err, FP_UNAVAILABLE,
                       "%s cannot run in the sandbox; install forkpen-files beside forkpend",
                       FP_FILES_PROGRAM);
    run->ending.report = process->report;
    run->ending.sandbox_ended_because = process->lost ? process->live->reason : NULL;
    fp_ending_explain(&run->ending, &run->program, &outcome);
    if (outcome.message)
        return fp_fail(err, limit ? FP_TOO_LARGE : FP_INTERRUPTED, "%s", outcome.message);
    return fp_fail(err, FP_INTERRUPTED, "the file tool was ended in the sandbox (%d); try again",
                   outcome.exit_code);
}

static void report_progress(running *run, gint64 now)
{
    const fp_caller *caller = run->session.call->caller;
    const fp_tally *tally = &run->session.tally;
    if (run->took_long && caller->progress)
        caller->progress(caller->progress_context, tally->files, tally->bytes);
    fp_call_mark_started(run->session.call);
    run->took_long = true;
    run->report_at = now + PROGRESS_EVERY_US;
}

/* Acts on what is due, and returns when the next thing is. */
static gint64 keep_time(running *run)
{
    gint64 now = g_get_monotonic_time(), check;
    if (now >= run->report_at)
        report_progress(run, now);
    fp_limit broken = fp_budget_check(run->budget, run->process, &check);
    run->ending.limit = broken ? broken : now >= run->deadline ? FP_LIMIT_TIMEOUT : FP_LIMIT_NONE;
    return MIN(MIN(run->deadline, run->report_at), check);
}

static int await(void *context, int fd, short event, fp_error *err)
{
    running *run = context;
    fp_process *process = run->process;
    int connection = run->session.call->caller->connection;
    for (;;) {
        gint64 next = keep_time(run);
        if (run->ending.limit != FP_LIMIT_NONE)
            return explain_ending(run, err);
        /* Once it has ended, all that is left is to pass on what it said. */
        bool is_last = process->ended && fd != connection;
        struct pollfd sources[] = { { fd, event },
                                    { process->ended ? -1 : process->keeper, POLLIN },
                                    { connection, POLLRDHUP } };
        fp_poll_until(sources, G_N_ELEMENTS(sources), is_last ? 0 : next);
        if (sources[2].revents)
            return fp_fail(err, FP_INTERRUPTED, "the caller went away");
        if (sources[0].revents)
            return 0;
        if (is_last)
            return fd == run->streams.far[1]
                       ? explain_ending(run, err)
                       : fp_link_expect(run->session.link, FP_FRAME_FAILED, NULL, 0, err);
        if (sources[1].revents && fp_process_hear(process) > 0)
            run->ending.killed_because = "another process in the sandbox stopped it";
        if (run->ending.killed_because)
            return explain_ending(run, err);
    }
}

int fp_file_session_await(fp_file_session *session, int fd, short event, fp_error *err)
{
    return await(session, fd, event, err);
}

/* With its pipes closed it removes what is half written, and exits. */
static void let_exit(running *run, gint64 patience_us)
{
    gint64 deadline = g_get_monotonic_time() + patience_us;
    struct pollfd keeper = { run->process->keeper, POLLIN };
    fp_streams_close(&run->streams);
    while (!run->process->ended && g_get_monotonic_time() < deadline &&
           fp_poll_until(&keeper, 1, deadline) > 0)
        fp_process_hear(run->process);
    fp_process_kill(run->process);
}

static int converse(running *run, fp_visit *visit, fp_file_talk *talk, fp_error *err)
{
    static const fp_terminal shape = { { FP_STREAM_PIPE, FP_STREAM_PIPE, FP_STREAM_NULL } };
    const int *pipes = run->streams.far;
    g_autoptr(fp_budget) budget = run->budget = fp_budget_begin(visit->live, &run->program.limits);
    if (!(run->process = fp_process_start(visit->live, &run->program, &shape, &run->streams, err)))
        return -1;
    fcntl(pipes[visit->tool ? 0 : 1], F_SETPIPE_SZ, PIPE_SIZE);
    g_autoptr(fp_link) link = fp_link_new(pipes[1], pipes[0], await, run);
    run->session.link = link;
    run->deadline = fp_deadline(g_get_monotonic_time(), run->program.limits.timeout_s);
    run->report_at = g_get_monotonic_time() + TAKING_LONG_US;
    int status = fp_file_rules_check_links(&run->session, err) < 0 ? -1 : talk(&run->session, err);
    bool was_cut_off = status < 0 && err->errnum == EPIPE;
    bool may_tidy = visit->tool || status == 0 || was_cut_off;
    let_exit(run, may_tidy && !run->ending.killed_because ? TIME_TO_TIDY_US : 0);
    fp_limit broken = fp_budget_end(budget, &run->process->report, &(fp_usage){ 0 });
    if (broken != FP_LIMIT_NONE)
        run->ending.limit = broken;
    return broken != FP_LIMIT_NONE || was_cut_off ? explain_ending(run, err) : status;
}

static char *shown_command(const fp_call *call, const char *written)
{
    g_autoptr(json_t) path = fp_call_redact(call, json_object_get(call->args, written));
    return fp_shell_line(
        (char *[]){ (char *)call->tool->name, (char *)json_string_value(path), NULL });
}

static fp_visit *begin_visit(fp_call *call, const char *written, fp_program *program, fp_error *err)
{
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(fp_arg_string(call, "sandbox"), err);
    if (!held)
        return NULL;
    fp_call_enter(call, &held->id, held->settings);
    if (fp_program_from_call(call, held->settings, fp_settings_root(held->settings), program, err) <
        0)
        return NULL;
    if (call->tool->effect == FP_READS && !call->caller->is_watching &&
        !json_object_get(call->args, "timeout_s"))
        program->limits.timeout_s = MIN(program->limits.timeout_s, READ_TIMEOUT_S);
    program->argv = g_strdupv((char *[]){ FP_FILES_PROGRAM, FP_FILES_PROTOCOL, NULL });
    g_strfreev(program->environment);
    program->environment = g_new0(char *, 1);
    g_autofree char *shown = written ? shown_command(call, written) : NULL;
    return fp_visit_begin_held(held, written ? call->tool->name : NULL, shown, err);
}

int fp_file_call(fp_call *call, const char *written, fp_file_talk *talk, fp_error *err)
{
    running run = { .session.call = call, .streams = FP_STREAMS_INIT };
    g_autoptr(fp_visit) visit = begin_visit(call, written, &run.program, err);
    run.session.settings = visit ? visit->live->settings : NULL;
    run.session.site = visit && visit->live->away ? visit->live->away->site : NULL;
    int status = visit ? converse(&run, visit, talk, err) : -1;
    g_clear_pointer(&run.process, fp_process_free);
    g_free(run.session.reached);
    fp_streams_close(&run.streams);
    fp_program_clear(&run.program);
    if (!visit || !written)
        return status;
    fp_error later;
    g_auto(fp_step_result) step = { 0 };
    if (fp_visit_record(visit, status < 0, &step, status < 0 ? &later : err) < 0)
        return -1;
    fp_report_step(status < 0 ? call->details : call->result, &step);
    return status;
}
