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

static void add_up(GArray *processes, fp_reading *reading)
{
    double cpu_time_s = 0;
    int64_t pids = 0;
    for (guint i = 0; i < processes->len; i++) {
        const fp_process *process = &g_array_index(processes, fp_process, i);
        cpu_time_s += process->cpu_time_s;
        pids += process->pid == 1 ? 0 : process->threads;
    }
    reading->cpu_time_s = MAX(reading->cpu_time_s, cpu_time_s);
    reading->peak_pids = MAX(reading->peak_pids, pids);
}

/* Asks the cgroup, and /proc for whatever that does not know. Returns how long to wait. */
static gint64 read_processes(fp_meter *meter)
{
    const fp_watchdog_target *target = &meter->target;
    fp_reading *reading = &meter->reading;
    double cpu_limit = target->limits->cpu_time_s;
    double cpu_time_s = fp_cgroup_cpu_time(target->cgroup);
    gint64 wait = FP_LONGEST_WAIT_US / 2;
    reading->cpu_time_s = MAX(reading->cpu_time_s, cpu_time_s);
    reading->memory = fp_cgroup_memory(target->cgroup);
    if (reading->memory < 0 || (cpu_limit > 0 && cpu_time_s < 0)) {
        g_autoptr(GArray) processes = fp_processes_list(target->proc_fd);
        add_up(processes, reading);
        if (reading->memory < 0)
            wait = fp_memory_meter_read(meter->memory, processes, &reading->memory);
    }
    reading->peak_memory = MAX(reading->peak_memory, reading->memory);
    gint64 cpu_wait =
        fp_wait_for(fp_headroom(cpu_limit, reading->cpu_time_s), g_get_num_processors());
    return MIN(wait, cpu_wait);
}

const fp_reading *fp_meter_read(fp_meter *meter)
{
    gint64 now = g_get_monotonic_time();
    if (now >= meter->processes_due) {
        gint64 wait = read_processes(meter);
        gint64 end = g_get_monotonic_time();
        /* With thousands of processes a look is slow, and must not take a whole processor. */
        gint64 rest = MIN(20 * (end - now), FP_LONGEST_WAIT_US);
        meter->processes_due = end + MAX(wait, rest);
    }
    if (now >= meter->disk_due) {
        gint64 wait = fp_disk_meter_read(meter->disk, &meter->reading.disk);
        meter->disk_due = g_get_monotonic_time() + wait;
    }
    return &meter->reading;
}

const fp_reading *fp_meter_read_last(fp_meter *meter, bool wrote_files)
{
    double cpu_time_s = fp_cgroup_cpu_time(meter->target.cgroup);
    meter->reading.cpu_time_s = MAX(meter->reading.cpu_time_s, cpu_time_s);
    if (wrote_files)
        fp_disk_meter_read_last(meter->disk, &meter->reading.disk);
    return &meter->reading;
}
