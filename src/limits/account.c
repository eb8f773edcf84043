#include "limits/account.h"

#include <signal.h>
#include <sys/wait.h>

#include "limits/cpu_meter.h"
#include "limits/hierarchy.h"
#include "limits/pace.h"
#include "limits/processes.h"

struct fp_account {
    const fp_meter *meter;
    const fp_watchdog_target *target;
    const fp_limits *limits;
    bool is_only;
    gint64 opened, cpu_due;
    fp_cpu_meter *cpu; /* only under a limit on it */
    fp_usage usage;
    int64_t peak_pids, earlier_refusals;
};

fp_account *fp_account_open(const fp_meter *meter, const fp_limits *limits, bool is_only)
{
    fp_account account = { meter, fp_meter_target(meter), limits, is_only, g_get_monotonic_time() };
    if (limits->cpu_time_s > 0)
        account.cpu = fp_cpu_meter_new(account.target, is_only);
    if (!is_only)
        account.earlier_refusals = fp_cgroup_refused_processes(account.target->cgroup);
    return g_memdup2(&account, sizeof account);
}

void fp_account_free(fp_account *account)
{
    g_clear_pointer(&account->cpu, fp_cpu_meter_free);
    g_free(account);
}

static bool is_out_of_cpu_time(const fp_account *account)
{
    return account->cpu && account->usage.cpu_time_s > account->limits->cpu_time_s;
}

static void read_cpu_time(fp_account *account, unsigned keeper)
{
    gint64 start = g_get_monotonic_time();
    double used = fp_cpu_meter_read(account->cpu, keeper);
    account->usage.cpu_time_s = MAX(account->usage.cpu_time_s, used);
    account->cpu_due = fp_next_look(
        start, fp_wait_for(account->limits->cpu_time_s - used, g_get_num_processors()));
}

fp_limit fp_account_check(fp_account *account, fp_standing standing, gint64 *due)
{
    const fp_reading *reading = fp_meter_reading(account->meter);
    if (reading->taken_at >= account->opened) {
        account->peak_pids = MAX(account->peak_pids, reading->pids);
        if (standing.alone)
            account->usage.peak_memory = MAX(account->usage.peak_memory, reading->memory);
    }
    if (account->cpu && g_get_monotonic_time() >= account->cpu_due)
        read_cpu_time(account, standing.keeper);
    *due = account->cpu ? account->cpu_due : G_MAXINT64;
    return is_out_of_cpu_time(account) ? FP_LIMIT_CPU_TIME : FP_LIMIT_NONE;
}

/* Directly, or as a shell reports it of its last command. */
static bool ended_by(int wait_status, int signal)
{
    return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == signal
                                    : WEXITSTATUS(wait_status) == 128 + signal;
}

fp_limit fp_limit_behind_signal(const fp_limits *limits, int wait_status)
{
    if (limits->cpu_time_s > 0 && ended_by(wait_status, SIGXCPU))
        return FP_LIMIT_CPU_TIME;
    return limits->disk > 0 && ended_by(wait_status, SIGXFSZ) ? FP_LIMIT_DISK : FP_LIMIT_NONE;
}

/* An rlimit keeps no count of its refusals: the sign is that the sandbox was full. */
static bool ran_out_of_pids(const fp_account *account, const fp_command_end *end)
{
    const fp_watchdog_target *target = account->target;
    if (fp_hierarchy.version)
        return fp_cgroup_refused_processes(target->cgroup) > account->earlier_refusals;
    g_autoptr(GArray) left = end->lingers ? fp_processes_list(target->proc_fd) : NULL;
    int64_t at_end = 1 + (left ? fp_processes_total(left).pids : end->stragglers);
    return target->limits->pids > 1 && MAX(account->peak_pids, at_end) >= target->limits->pids;
}

fp_limit fp_account_close(fp_account *account, const fp_command_end *end, fp_usage *usage)
{
    fp_usage *own = &account->usage;
    if (account->cpu && account->is_only)
        own->cpu_time_s = MAX(own->cpu_time_s, fp_cgroup_cpu_time(account->target->cgroup));
    own->cpu_time_s = MAX(own->cpu_time_s, end->usage.cpu_time_s);
    own->peak_memory = MAX(own->peak_memory, end->usage.peak_memory);
    *usage = *own;
    if (!end->wait_status)
        return FP_LIMIT_NONE;
    if (is_out_of_cpu_time(account))
        return FP_LIMIT_CPU_TIME;
    fp_limit by_rlimit = fp_limit_behind_signal(account->limits, end->wait_status);
    if (by_rlimit)
        return by_rlimit;
    return ran_out_of_pids(account, end) ? FP_LIMIT_PIDS : FP_LIMIT_NONE;
}
