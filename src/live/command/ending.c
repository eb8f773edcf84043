#include "live/command/ending.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/units.h"

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

static const char *fix_for_exec(int errnum)
{
    if (errnum == E2BIG)
        return "; Linux takes 128KiB in one argument or variable, and usually 2MiB in all, so use "
               "a file or stdin";
    return errnum == EACCES ? "; check its mode" : "";
}

static const char *advice_for_missing(char *const *argv)
{
    static const char *const builtins[] = { "cd", "export", "source", ".", NULL };
    if (strpbrk(argv[0], " =") || g_strv_contains(builtins, argv[0]))
        return "to run a shell line, use: sh -c 'LINE'";
    if (g_strcmp0(argv[1], "--") == 0)
        return "to use a sandbox that exists, write: forkpen exec NAME -- COMMAND";
    return "check its name and its #! line, or share its folder with --ro";
}

static void explain_failed_start(const fp_exit_report *report, const fp_program *launched,
                                 fp_outcome *outcome)
{
    const char *program = launched->argv[0];
    const char *reason = g_strerror(CLAMP(report->errnum, 0, EHWPOISON));
    outcome->exit_code = FP_EXIT_CODE_NOT_RUN;
    if (report->failed_stage == FP_START_FOLDER) {
        outcome->message =
            g_strdup_printf("cannot enter %s in the sandbox: %s", launched->folder, reason);
    } else if (report->failed_stage == FP_START_UNLISTED) {
        outcome->refused = true;
        outcome->message = g_strdup_printf("the policy refuses this: %s is not among its programs, "
                                           "or is found where the sandbox could have changed it",
                                           program);
    } else if (report->failed_stage != FP_START_EXEC) {
        outcome->message = g_strdup_printf("cannot start %s: %s", program, reason);
    } else if (report->errnum == ENOENT || report->errnum == ENOTDIR) {
        outcome->exit_code = EXIT_NOT_FOUND;
        outcome->message = g_strdup_printf("%s: command not found in the sandbox; %s", program,
                                           advice_for_missing(launched->argv));
    } else {
        outcome->exit_code = EXIT_NOT_EXECUTABLE;
        outcome->message = g_strdup_printf("cannot execute %s: %s%s", program, reason,
                                           fix_for_exec(report->errnum));
    }
}

static char *describe_breach(fp_limit limit, const fp_limits *limits)
{
    switch (limit) {
    case FP_LIMIT_TIMEOUT:
        return g_strdup_printf("timed out after %s", fp_format_duration(limits->timeout_s).text);
    case FP_LIMIT_IDLE_TIMEOUT:
        return g_strdup_printf("printed nothing for %s",
                               fp_format_duration(limits->idle_timeout_s).text);
    case FP_LIMIT_CPU_TIME:
        return g_strdup_printf("used its %s of CPU time",
                               fp_format_duration(limits->cpu_time_s).text);
    case FP_LIMIT_PIDS:
        return g_strdup_printf("reached its limit of %" G_GINT64_FORMAT " processes", limits->pids);
    default:
        return g_strdup_printf(
            "reached its %s limit of %s", fp_limit_name(limit),
            fp_format_size(limit == FP_LIMIT_DISK ? limits->disk : limits->memory).text);
    }
}

static char *describe_limit(fp_limit limit, const fp_limits *limits)
{
    g_autofree char *option = g_strdelimit(g_strdup(fp_limit_name(limit)), "_", '-');
    g_autofree char *breach = describe_breach(limit, limits);
    return g_strdup_printf("the command %s; raise the limit with --%s", breach, option);
}

static char *describe(const fp_ending *ending, const fp_limits *limits)
{
    g_autofree char *cause =
        ending->limit != FP_LIMIT_NONE ? describe_limit(ending->limit, limits)
        : ending->killed_because
            ? g_strconcat("the command was killed: ", ending->killed_because, NULL)
            : NULL;
    if (!ending->sandbox_ended_because)
        return g_steal_pointer(&cause);
    return g_strdup_printf("%s%s%s, so every process in it was killed", cause ? cause : "",
                           cause ? "; " : "", ending->sandbox_ended_because);
}

void fp_ending_explain(const fp_ending *ending, const fp_program *program, fp_outcome *outcome)
{
    int status = ending->report.wait_status;
    if (ending->report.failed_stage != FP_START_DONE) {
        explain_failed_start(&ending->report, program, outcome);
        return;
    }
    outcome->limit = ending->limit;
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (ending->limit == FP_LIMIT_TIMEOUT || ending->limit == FP_LIMIT_IDLE_TIMEOUT)
        outcome->exit_code = EXIT_TIMED_OUT;
    else
        outcome->exit_code =
            outcome->signal ? EXIT_SIGNAL_BASE + outcome->signal : WEXITSTATUS(status);
    outcome->message = describe(ending, &program->limits);
}
