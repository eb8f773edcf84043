#include "limits/watchdog.h"

#include "limits/hierarchy.h"

enum {
    ROOM_TO_DELETE = 1 << 20
};

struct fp_watchdog {
    fp_limits limits; /* for the meter, which sees only the mounted layer */
    int64_t disk_limit, earlier, copied;
    fp_meter *meter;
};

static int64_t room_under(const fp_watchdog *watchdog, int64_t limit)
{
    return MAX(limit - watchdog->earlier, MIN(ROOM_TO_DELETE, limit / 2));
}

fp_watchdog *fp_watchdog_new(const fp_watchdog_target *target, int64_t earlier_bytes)
{
    fp_watchdog *watchdog = g_new(fp_watchdog, 1);
    *watchdog = (fp_watchdog){ *target->limits, target->limits->disk, earlier_bytes };
    watchdog->limits.disk = room_under(watchdog, watchdog->disk_limit);
    fp_watchdog_target measured = *target;
    measured.limits = &watchdog->limits;
    watchdog->meter = fp_meter_new(&measured);
    return watchdog;
}

void fp_watchdog_free(fp_watchdog *watchdog)
{
    if (watchdog)
        fp_meter_free(watchdog->meter);
    g_free(watchdog);
}

fp_meter *fp_watchdog_meter(const fp_watchdog *watchdog)
{
    return watchdog->meter;
}

gint64 fp_watchdog_due(const fp_watchdog *watchdog)
{
    return fp_meter_due(watchdog->meter);
}

void fp_watchdog_count_copy(fp_watchdog *watchdog, int64_t bytes)
{
    watchdog->copied += bytes;
}

/* Not their sum: a file must not count twice just because a process was alive at its step. */
static int64_t written(const fp_watchdog *watchdog)
{
    return MAX(fp_meter_reading(watchdog->meter)->disk, watchdog->copied);
}

int64_t fp_watchdog_disk(const fp_watchdog *watchdog)
{
    return watchdog->earlier + written(watchdog);
}

int64_t fp_watchdog_unrecorded_disk(const fp_watchdog *watchdog)
{
    return written(watchdog) - watchdog->copied;
}

bool fp_watchdog_disk_exceeds(const fp_watchdog *watchdog, int64_t limit)
{
    return limit > 0 && written(watchdog) > room_under(watchdog, limit);
}

/* The kernel kills one process for memory; a command that has lost one cannot be trusted to end. */
static bool is_out_of_memory(const fp_watchdog *watchdog)
{
    int64_t limit = watchdog->limits.memory;
    return fp_hierarchy.version
               ? fp_cgroup_ran_out_of_memory(fp_meter_target(watchdog->meter)->cgroup)
               : limit > 0 && fp_meter_reading(watchdog->meter)->memory > limit;
}

fp_limit fp_watchdog_verdict(const fp_watchdog *watchdog)
{
    if (is_out_of_memory(watchdog))
        return FP_LIMIT_MEMORY;
    return fp_watchdog_disk_exceeds(watchdog, watchdog->disk_limit) ? FP_LIMIT_DISK : FP_LIMIT_NONE;
}

fp_limit fp_watchdog_check(fp_watchdog *watchdog)
{
    fp_meter_read(watchdog->meter);
    return fp_watchdog_verdict(watchdog);
}
