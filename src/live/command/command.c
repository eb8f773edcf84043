#include "live/command/command.h"

#include <signal.h>

#include "base/clock.h"
#include "base/fd.h"
#include "live/command/budget.h"
#include "live/command/ending.h"
#include "net/gateway.h"
#include "quota/tenant.h"

enum {
    TAKING_LONG_US = 20000
};

typedef struct fp_unfinished {
    fp_live *live;
    const fp_command_request *request;
    fp_budget *budget;
    fp_process *process;
    unsigned activity_interval_ms;
    gint64 started, last_output, taking_long_at;
    fp_ending ending;
} supervision;

void fp_outcome_clear(fp_outcome *outcome)
{
    g_clear_pointer(&outcome->message, g_free);
}

void fp_outcome_add_message(fp_outcome *outcome, const char *message)
{
    g_autofree char *first = outcome->message;
    outcome->message = first ? g_strconcat(first, "; ", message, NULL) : g_strdup(message);
}

/* Acts on what is due, and returns when the next thing is. */
static gint64 keep_time(supervision *run)
{
    const fp_command_request *request = run->request;
    const fp_limits *limits = &request->program.limits;
    gint64 now = g_get_monotonic_time(), check;
    gint64 timeout = fp_deadline(run->started, limits->timeout_s);
    gint64 idle =
        fp_deadline(run->last_output + run->activity_interval_ms * 1000, limits->idle_timeout_s);
    if (now >= run->taking_long_at) {
        run->taking_long_at = G_MAXINT64;
        if (request->taking_long)
            request->taking_long(request->context);
    }
    fp_limit broken = fp_budget_check(run->budget, run->process, &check);
    run->ending.limit = broken           ? broken
                        : now >= timeout ? FP_LIMIT_TIMEOUT
                        : now >= idle    ? FP_LIMIT_IDLE_TIMEOUT
                                         : FP_LIMIT_NONE;
    return MIN(MIN(timeout, idle), MIN(run->taking_long_at, check));
}

static void hear_keeper(supervision *run)
{
    fp_attachment *attachment = run->request->attachment;
    int stop_signal = fp_process_hear(run->process);
    if (stop_signal && attachment->report_stop)
        attachment->report_stop(attachment, stop_signal);
}

static void hear_caller(supervision *run)
{
    int signal_number;
    fp_attachment *attachment = run->request->attachment;
    switch (attachment->hear(attachment, &signal_number)) {
    case FP_CALLER_NO_NEWS:
        break;
    case FP_CALLER_SIGNALLED:
        fp_keeper_signal(run->process->keeper, signal_number);
        break;
    case FP_CALLER_SAW_OUTPUT:
        run->last_output = g_get_monotonic_time();
        break;
    case FP_CALLER_GONE:
        run->ending.killed_because = "its caller went away";
        break;
    }
}

/* Returns false if the time has come to leave it running. */
static bool supervise(supervision *run, int cancel)
{
    gint64 leave_at = run->request->leave_at ? run->request->leave_at : G_MAXINT64;
    struct pollfd sources[] = { { run->process->keeper, POLLIN },
                                { run->request->attachment->fd, POLLIN },
                                { cancel, POLLIN } };
    while (!run->process->ended && !run->ending.killed_because) {
        gint64 next = keep_time(run);
        if (run->ending.limit != FP_LIMIT_NONE)
            break;
        if (g_get_monotonic_time() >= leave_at)
            return false;
        if (fp_poll_until(sources, G_N_ELEMENTS(sources), MIN(next, leave_at)) <= 0)
            continue;
        if (sources[1].revents)
            hear_caller(run);
        if (sources[0].revents)
            hear_keeper(run);
        else if (sources[2].revents)
            run->ending.killed_because = "it was asked to end";
    }
    return true;
}

static int start(supervision *run, fp_error *err)
{
    const fp_program *program = &run->request->program;
    fp_attachment *attachment = run->request->attachment;
    fp_terminal shape = attachment->terminal;
    double idle_s = program->limits.idle_timeout_s;
    /* Output that is thrown away still shows that the command is not idle. */
    for (int stream = 1; stream < 3 && idle_s > 0; stream++)
        if (shape.streams[stream] == FP_STREAM_NULL)
            shape.streams[stream] = FP_STREAM_PIPE;
    if (attachment->hears_late && idle_s > 0)
        run->activity_interval_ms = (unsigned)CLAMP(idle_s * 50, 1, 1000);
    if (attachment->amend && !(program = attachment->amend(attachment, run->live, program, err)))
        return -1;
    run->started = run->last_output = g_get_monotonic_time();
    run->taking_long_at = run->started + TAKING_LONG_US;
    g_auto(fp_streams) streams = FP_STREAMS_INIT;
    if (!(run->process = fp_process_start(run->live, program, &shape, &streams, err)))
        return -1;
    attachment->hand_over(attachment, &shape, &streams, run->activity_interval_ms);
    return 0;
}

static void conclude(supervision *run, fp_outcome *outcome)
{
    fp_attachment *attachment = run->request->attachment;
    fp_ending *ending = &run->ending;
    outcome->killed = !run->process->ended || run->process->lost;
    if (attachment->help_kill && !run->process->ended) {
        fp_keeper_kill_leftovers(run->process->keeper);
        attachment->help_kill(attachment);
    }
    fp_process_kill(run->process);
    if (run->request->program.leaves_nothing && run->process->report.lingers &&
        !fp_keeper_kill_leftovers(run->process->keeper))
        fp_live_kill(run->live, "the sandbox lost track of a command's processes");
    outcome->wall_time_s = (double)(g_get_monotonic_time() - run->started) / G_USEC_PER_SEC;
    if (attachment->drain)
        attachment->drain(attachment);
    fp_limit broken = fp_budget_end(run->budget, &run->process->report, &outcome->usage);
    /* What it left behind would keep the next command from starting. */
    if (broken != FP_LIMIT_NONE && run->process->report.lingers)
        fp_keeper_kill_leftovers(run->process->keeper);
    if (ending->limit == FP_LIMIT_NONE)
        ending->limit = broken;
    ending->report = run->process->report;
    outcome->started = ending->report.failed_stage == FP_START_DONE;
    outcome->shell = ending->report.shell;
    ending->sandbox_ended_because = run->process->lost ? run->live->reason : NULL;
    fp_ending_explain(ending, &run->request->program, outcome);
    fp_budget_comment(run->budget, outcome->limit, &outcome->message);
    /* Few programs pass on what the proxy told them. */
    if (outcome->exit_code != 0 && !outcome->message && run->live->gateway)
        outcome->message =
            fp_egress_refusal_since(fp_gateway_egress(run->live->gateway), run->started);
}

static int see_through(supervision *run, int cancel, fp_outcome *outcome, fp_error *err)
{
    const fp_command_request *request = run->request;
    if (!supervise(run, cancel)) {
        *request->unfinished = g_memdup2(run, sizeof *run);
        return 0;
    }
    conclude(run, outcome);
    if (run->live->settings->owner.tenant)
        fp_tenant_charge_cpu(run->live->settings->owner.tenant, outcome->usage.cpu_time_s);
    if (request->keeper_left && run->process->report.lingers)
        *request->keeper_left = fp_take_fd(&run->process->keeper);
    fp_process_free(run->process);
    fp_budget_free(run->budget);
    return outcome->refused ? fp_fail(err, FP_DENIED, "%s", outcome->message) : 0;
}

int fp_command_execute(fp_live *live, const fp_command_request *request, int cancel,
                       fp_outcome *outcome, fp_error *err)
{
    supervision run = { live, request, fp_budget_begin(live, &request->program.limits) };
    if (start(&run, err) == 0)
        return see_through(&run, cancel, outcome, err);
    fp_budget_free(run.budget);
    return -1;
}

int fp_command_resume(fp_unfinished *command, const fp_command_request *request, int cancel,
                      fp_outcome *outcome, fp_error *err)
{
    g_autofree supervision *run = command;
    run->request = request;
    return see_through(run, cancel, outcome, err);
}

void fp_command_abandon(fp_unfinished *command)
{
    fp_process_kill(command->process);
    fp_process_free(command->process);
    fp_budget_free(command->budget);
    g_free(command);
}
