/* Judges a running sandbox by its meter: finds the limit that it broke, or that ended it. */
#pragma once

#include <stdbool.h>

#include "limits/meter.h"

/* How the command ended, as init reports it. */
typedef struct {
    int wait_status;
    fp_usage usage;     /* from the rusage of every process */
    int64_t stragglers; /* processes that were still there */
    bool wrote_files;   /* false if the layer is known to be untouched */
} fp_command_end;

typedef struct fp_watchdog fp_watchdog;

/* Makes no system call: most commands end before the first check. */
fp_watchdog *fp_watchdog_new(const fp_watchdog_target *target);
void fp_watchdog_free(fp_watchdog *watchdog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_watchdog, fp_watchdog_free)

/* When the next check is due, on the clock of g_get_monotonic_time. */
gint64 fp_watchdog_due(const fp_watchdog *watchdog);

/* The limit for which the sandbox must be ended now, if any. Timeouts are the caller's. */
fp_limit fp_watchdog_check(fp_watchdog *watchdog);

/* Fills in the usage, and returns the limit that ended the command or that it broke, if any. */
fp_limit fp_watchdog_finish(fp_watchdog *watchdog, const fp_command_end *end, fp_usage *usage);
