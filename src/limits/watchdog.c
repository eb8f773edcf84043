#include "limits/watchdog.h"

struct fp_watchdog {
    fp_watchdog_target target;
    gint64 due;
};

fp_watchdog *fp_watchdog_new(const fp_watchdog_target *target)
{
    fp_watchdog *watchdog = g_new0(fp_watchdog, 1);
    watchdog->target = *target;
    watchdog->due = g_get_monotonic_time() + 100 * 1000;
    return watchdog;
}

void fp_watchdog_free(fp_watchdog *watchdog)
{
    g_free(watchdog);
}

gint64 fp_watchdog_due(const fp_watchdog *watchdog)
{
    return watchdog->due;
}

fp_limit fp_watchdog_check(fp_watchdog *watchdog)
{
    watchdog->due = g_get_monotonic_time() + 100 * 1000;
    return fp_cgroup_ran_out_of_memory(watchdog->target.cgroup) ? FP_LIMIT_MEMORY : FP_LIMIT_NONE;
}

fp_limit fp_watchdog_finish(fp_watchdog *watchdog, const fp_command_end *end, fp_usage *usage)
{
    *usage = end->usage;
    return fp_watchdog_check(watchdog);
}
