#include "limits/meter.h"

#include "limits/disk_meter.h"
#include "limits/memory_meter.h"
#include "limits/pace.h"
#include "limits/processes.h"

struct fp_meter {
    fp_watchdog_target target;
    fp_reading reading;
    fp_memory_meter *memory;
    fp_disk_meter *disk;
    gint64 processes_due, disk_due;
};

fp_meter *fp_meter_new(const fp_watchdog_target *target)
{
    fp_meter *meter = g_new0(fp_meter, 1);
    meter->target = *target;
    meter->memory = fp_memory_meter_new(&meter->target);
    meter->disk = fp_disk_meter_new(&meter->target);
    meter->processes_due = meter->disk_due = g_get_monotonic_time() + FP_FIRST_LOOK_US;
    return meter;
}

void fp_meter_free(fp_meter *meter)
{
    fp_memory_meter_free(meter->memory);
    fp_disk_meter_free(meter->disk);
    g_free(meter);
}

gint64 fp_meter_due(const fp_meter *meter)
{
    return MIN(meter->processes_due, meter->disk_due);
}

/* Asks the cgroup, or else /proc. Returns how long to wait. */
static gint64 read_processes(fp_meter *meter)
{
    fp_reading *reading = &meter->reading;
    reading->taken_at = g_get_monotonic_time();
    reading->memory = fp_cgroup_memory(meter->target.cgroup);
    if (reading->memory >= 0)
        return FP_LONGEST_WAIT_US / 2;
    g_autoptr(GArray) processes = fp_processes_list(meter->target.proc_fd);
    reading->pids = fp_processes_total(processes).pids;
    return fp_memory_meter_read(meter->memory, processes, &reading->memory);
}

void fp_meter_read(fp_meter *meter)
{
    gint64 now = g_get_monotonic_time();
    if (now >= meter->processes_due)
        meter->processes_due = fp_next_look(now, read_processes(meter));
    if (now >= meter->disk_due) {
        gint64 wait = fp_disk_meter_read(meter->disk, &meter->reading.disk);
        meter->disk_due = g_get_monotonic_time() + wait;
    }
}

void fp_meter_read_last(fp_meter *meter, bool quiet)
{
    fp_disk_meter_read_last(meter->disk, quiet, &meter->reading.disk);
}

void fp_meter_follow_disk(fp_meter *meter)
{
    fp_disk_meter_follow(meter->disk);
}

const fp_reading *fp_meter_reading(const fp_meter *meter)
{
    return &meter->reading;
}

const fp_watchdog_target *fp_meter_target(const fp_meter *meter)
{
    return &meter->target;
}

fp_census fp_meter_take_census(const fp_meter *meter)
{
    g_autoptr(GArray) processes = fp_processes_list(meter->target.proc_fd);
    return fp_processes_total(processes);
}
