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
    gint64 taken_at; /* of the next two */
    int64_t memory;
    int64_t pids; /* measured only without cgroups */
    int64_t disk;
} fp_reading;

typedef struct {
    double cpu_time_s;
    int64_t pids; /* threads count; init and the keepers do not */
} fp_census;

typedef struct fp_meter fp_meter;

/* Makes no system call. */
fp_meter *fp_meter_new(const fp_watchdog_target *target);
void fp_meter_free(fp_meter *meter);

/* When something next needs measuring, on the clock of g_get_monotonic_time. */
gint64 fp_meter_due(const fp_meter *meter);

/* Measures what is due, in a few milliseconds unless memory is near its limit. */
void fp_meter_read(fp_meter *meter);

/* As a command ends: measures the disk if it could be over its limit. `quiet`: no process is left.
 */
void fp_meter_read_last(fp_meter *meter, bool quiet);

/* Has the disk measured soon, even far from its limit. */
void fp_meter_follow_disk(fp_meter *meter);

const fp_reading *fp_meter_reading(const fp_meter *meter);
const fp_watchdog_target *fp_meter_target(const fp_meter *meter);

/* Reads /proc, and unlike the rest is safe on any thread. */
fp_census fp_meter_take_census(const fp_meter *meter);
