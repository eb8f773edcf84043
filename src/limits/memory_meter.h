/* Follows a sandbox's memory without a cgroup, counting exactly only when that could matter. */
#pragma once

#include "limits/meter.h"

typedef struct fp_memory_meter fp_memory_meter;

fp_memory_meter *fp_memory_meter_new(const fp_watchdog_target *target);
void fp_memory_meter_free(fp_memory_meter *meter);

/* Sets `*bytes` for `processes`, of fp_process, and returns how many microseconds to wait. */
gint64 fp_memory_meter_read(fp_memory_meter *meter, GArray *processes, int64_t *bytes);
