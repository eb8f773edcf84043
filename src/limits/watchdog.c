#include "limits/watchdog.h"

#include <signal.h>
#include <sys/wait.h>

#include "limits/hierarchy.h"

struct fp_watchdog {
    const fp_limits *limits;
    const fp_cgroup *cgroup;
    fp_meter *meter;
    fp_limit broken;
};

fp_watchdog *fp_watchdog_new(const fp_watchdog_target *target)
{
    fp_watchdog *watchdog = g_new0(fp_watchdog, 1);
    watchdog->limits = target->limits;
    watchdog->cgroup = target->cgroup;
    watchdog->meter = fp_meter_new(target);
    return watchdog;
}

void fp_watchdog_free(fp_watchdog *watchdog)
{
    if (watchdog)
        fp_meter_free(watchdog->meter);
    g_free(watchdog);
}

gint64 fp_watchdog_due(const fp_watchdog *watchdog)
{
    return fp_meter_due(watchdog->meter);
}

static bool exceeds(double used, double limit)
{
    return limit > 0 && used > limit;
}

/* The kernel kills one process for memory; a command that has lost one cannot be trusted to end. */
static bool is_out_of_memory(const fp_watchdog *watchdog, const fp_reading *reading)
{
    return fp_hierarchy.version ? fp_cgroup_ran_out_of_memory(watchdog->cgroup)
                                : exceeds(reading->memory, watchdog->limits->memory);
}

fp_limit fp_watchdog_check(fp_watchdog *watchdog)
{
    const fp_reading *reading = fp_meter_read(watchdog->meter);
    if (is_out_of_memory(watchdog, reading))
        watchdog->broken = FP_LIMIT_MEMORY;
    else if (exceeds(reading->cpu_time_s, watchdog->limits->cpu_time_s))
        watchdog->broken = FP_LIMIT_CPU_TIME;
    else if (exceeds(reading->disk, watchdog->limits->disk))
        watchdog->broken = FP_LIMIT_DISK;
    return watchdog->broken;
}

/* Directly, or as a shell reports it of its last command. */
static bool ended_by(int wait_status, int signal)
{
    return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == signal
                                    : WEXITSTATUS(wait_status) == 128 + signal;
}

/* An rlimit keeps no count of its refusals: the sign is that the sandbox was full. */
static bool ran_out_of_pids(const fp_watchdog *watchdog, const fp_reading *reading,
                            const fp_command_end *end)
{
    int64_t most = MAX(reading->peak_pids, end->stragglers + 1);
    return fp_cgroup_refused_a_process(watchdog->cgroup) ||
           (watchdog->limits->pids > 1 && most >= watchdog->limits->pids);
}

static fp_limit cause_of_failure(const fp_watchdog *watchdog, const fp_reading *reading,
                                 const fp_command_end *end, const fp_usage *usage)
{
    const fp_limits *limits = watchdog->limits;
    if (exceeds(usage->cpu_time_s, limits->cpu_time_s) ||
        (limits->cpu_time_s > 0 && ended_by(end->wait_status, SIGXCPU)))
        return FP_LIMIT_CPU_TIME;
    if (limits->disk > 0 && ended_by(end->wait_status, SIGXFSZ))
        return FP_LIMIT_DISK;
    return ran_out_of_pids(watchdog, reading, end) ? FP_LIMIT_PIDS : FP_LIMIT_NONE;
}

fp_limit fp_watchdog_finish(fp_watchdog *watchdog, const fp_command_end *end, fp_usage *usage)
{
    const fp_reading *reading =
        fp_meter_read_last(watchdog->meter, end->wrote_files && !watchdog->broken);
    usage->cpu_time_s = MAX(end->usage.cpu_time_s, reading->cpu_time_s);
    usage->peak_memory = MAX(end->usage.peak_memory, reading->peak_memory);
    if (watchdog->broken)
        return watchdog->broken;
    if (is_out_of_memory(watchdog, reading))
        return FP_LIMIT_MEMORY;
    if (exceeds(reading->disk, watchdog->limits->disk))
        return FP_LIMIT_DISK;
    return end->wait_status ? cause_of_failure(watchdog, reading, end, usage) : FP_LIMIT_NONE;
}
