/* The CPU time of one command, among the other processes of its sandbox. */
#pragma once

#include "limits/meter.h"

typedef struct fp_cpu_meter fp_cpu_meter;

/* Call before the command starts. Unless it is the only one there will be, this reads /proc. */
fp_cpu_meter *fp_cpu_meter_new(const fp_watchdog_target *target, bool is_only);
void fp_cpu_meter_free(fp_cpu_meter *meter);

/*
 * Seconds so far, of all that runs under the keeper with this number. If that keeper was there
 * before, as the shell's is, the processes that earlier commands left under it do not count.
 */
double fp_cpu_meter_read(fp_cpu_meter *meter, unsigned keeper);
