#include "live/command/budget.h"

#include "limits/account.h"
#include "limits/pace.h"
#include "live/away.h"
#include "live/usage/gauge.h"

struct fp_budget {
    fp_live *live;
    fp_account *account;  /* NULL if the sandbox is away, where these two take its place: */
    int64_t shell_cpu_us; /* before the command */
    gint64 cpu_due;
    gint64 first_look;
    bool looked;
    fp_limits limits; /* for the account, which may outlive the call that began the command */
};

fp_budget *fp_budget_begin(fp_live *live, const fp_limits *limits)
{
    fp_budget *budget = g_new(fp_budget, 1);
    *budget = (fp_budget){ live,
                           .first_look = g_get_monotonic_time() +
                                         (live->away ? live->away->interval_us : FP_FIRST_LOOK_US),
                           .limits = *limits };
    fp_far_sample shell;
    if (live->away && limits->cpu_time_s > 0 && live->resident.keeper &&
        fp_away_sample(live, live->resident.keeper, &shell))
        budget->shell_cpu_us = shell.keeper_cpu_us;
    if (!live->away)
        budget->account =
            fp_account_open(fp_watchdog_meter(live->watchdog), &budget->limits, live->one_shot);
    return budget;
}

void fp_budget_free(fp_budget *budget)
{
    if (budget->looked && budget->live->one_shot)
        fp_gauge_hide_run(budget->live);
    g_clear_pointer(&budget->account, fp_account_free);
    g_free(budget);
}

static bool is_alone(const fp_live *live, const fp_process *process)
{
    if (process->number == live->resident.keeper && !live->one_shot)
        return live->running == 2 && !live->lingering && !live->resident.left_processes;
    return live->running == 1 && !live->lingering;
}

static fp_limit check_away(fp_budget *budget, const fp_process *process, gint64 *due)
{
    fp_live *live = budget->live;
    fp_far_sample sample = { 0 };
    if (budget->limits.cpu_time_s == 0)
        return FP_LIMIT_NONE;
    if (g_get_monotonic_time() >= budget->cpu_due) {
        fp_away_sample(live, process->number, &sample);
        budget->cpu_due = g_get_monotonic_time() + live->away->interval_us;
    }
    *due = MIN(*due, budget->cpu_due);
    int64_t earlier = process->number == live->resident.keeper ? budget->shell_cpu_us : 0;
    return (double)(sample.keeper_cpu_us - earlier) > budget->limits.cpu_time_s * G_USEC_PER_SEC
               ? FP_LIMIT_CPU_TIME
               : FP_LIMIT_NONE;
}

fp_limit fp_budget_check(fp_budget *budget, const fp_process *process, gint64 *due)
{
    fp_live *live = budget->live;
    *due = budget->first_look;
    if (g_get_monotonic_time() < budget->first_look)
        return FP_LIMIT_NONE;
    if (!budget->looked && live->one_shot)
        fp_gauge_show_run(live);
    budget->looked = true;
    fp_limit shared = fp_live_check_limits(live, due);
    if (live->away)
        return shared ? shared : check_away(budget, process, due);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    gint64 own_due;
    fp_standing standing = { process->number, is_alone(live, process) };
    fp_limit own = fp_account_check(budget->account, standing, &own_due);
    *due = MIN(*due, own_due);
    return shared ? shared : own;
}

/* Otherwise a command that ends before the first look cannot have filled it. */
static bool is_short_of_disk(const fp_live *live)
{
    int64_t room = live->settings->limits.disk - fp_watchdog_disk(live->watchdog);
    return room < fp_limits_defaults()->disk / 2;
}

static fp_limit settle(fp_budget *budget, const fp_exit_report *report, fp_usage *usage)
{
    fp_live *live = budget->live;
    fp_command_end end = { report->wait_status,
                           { (double)report->cpu_us / G_USEC_PER_SEC, report->peak_rss },
                           report->stragglers,
                           report->lingers };
    if (live->away) {
        *usage = end.usage;
        fp_limit by_rlimit = fp_limit_behind_signal(&budget->limits, end.wait_status);
        fp_limit by_cgroup = fp_away_blame(live);
        return by_rlimit || !end.wait_status ? by_rlimit : by_cgroup;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    if (!live->closed && !live->broken && live->instance->workspace.fd >= 0 &&
        (budget->looked || is_short_of_disk(live)))
        fp_meter_read_last(fp_watchdog_meter(live->watchdog), !live->running && !live->lingering);
    return fp_account_close(budget->account, &end, usage);
}

fp_limit fp_budget_end(fp_budget *budget, const fp_exit_report *report, fp_usage *usage)
{
    fp_limit own = settle(budget, report, usage), shared = fp_live_enforce_limits(budget->live);
    return shared ? shared : own;
}

static void append(char **message, const char *more)
{
    g_autofree char *first = *message;
    *message = first ? g_strconcat(first, "; ", more, NULL) : g_strdup(more);
}

void fp_budget_comment(fp_budget *budget, fp_limit limit, char **message)
{
    fp_live *live = budget->live;
    if (limit == FP_LIMIT_DISK && !live->one_shot)
        append(message, "earlier steps count too, so `forkpen undo` makes room");
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    for (size_t i = 0; i < FP_RESOURCE_COUNT; i++) {
        g_autofree char *warning = g_steal_pointer(&live->warnings[i]);
        if (warning)
            append(message, warning);
    }
}
