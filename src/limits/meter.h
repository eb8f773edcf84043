/*
 * Measures a running sandbox from outside. Its limits only say how often and how closely to look:
 * the nearer one is, the more. Nothing here judges.
 */
#pragma once

#include "limits/cgroup.h"

/* What is measured. All of it is borrowed, and outlives the meter. */
typedef struct {
    const fp_limits *limits;
    const fp_cgroup *cgroup;
    int proc_fd;     /* the sandbox's /proc, in which 1 is init */
    int shm_fd;      /* its /dev/shm */
    int segments_fd; /* its /proc/sysvipc/shm */
    int layer_fd;    /* the layer that it writes to */
} fp_watchdog_target;

typedef struct {
    double cpu_time_s; /* under cgroups, measured only if it is limited */
    int64_t memory;
    int64_t peak_memory;
    int64_t peak_pids; /* threads count and init does not; measured only without cgroups */
    int64_t disk;
} fp_reading;

typedef struct fp_meter fp_meter;

/* Makes no system call. */
fp_meter *fp_meter_new(const fp_watchdog_target *target);
void fp_meter_free(fp_meter *meter);

/* When something next needs measuring, on the clock of g_get_monotonic_time. */
gint64 fp_meter_due(const fp_meter *meter);

/* Measures what is due, in a few milliseconds unless memory is near its limit. */
const fp_reading *fp_meter_read(fp_meter *meter);

/* Once no process is left. With `wrote_files`, the disk is exact if it could be over its limit. */
const fp_reading *fp_meter_read_last(fp_meter *meter, bool wrote_files);
