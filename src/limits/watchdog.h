/* Judges a mounted sandbox by the limits that all its commands share: memory and disk. */
#pragma once

#include <stdbool.h>

#include "limits/meter.h"

typedef struct fp_watchdog fp_watchdog;

/*
 * `earlier_bytes` is the disk that the layers below take. Makes no system call: most commands end
 * before the first check.
 */
fp_watchdog *fp_watchdog_new(const fp_watchdog_target *target, int64_t earlier_bytes);
void fp_watchdog_free(fp_watchdog *watchdog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_watchdog, fp_watchdog_free)

fp_meter *fp_watchdog_meter(const fp_watchdog *watchdog);

/* When the next check is due, on the clock of g_get_monotonic_time. */
gint64 fp_watchdog_due(const fp_watchdog *watchdog);

/* The limit for which the sandbox must be ended now, if any. */
fp_limit fp_watchdog_check(fp_watchdog *watchdog);

/* The same without measuring anything anew. */
fp_limit fp_watchdog_verdict(const fp_watchdog *watchdog);

/* Counts a step that was copied out of the mounted layer. */
void fp_watchdog_count_copy(fp_watchdog *watchdog, int64_t bytes);

/* The disk that it takes, with its earlier steps; and of that, what no step holds yet. */
int64_t fp_watchdog_disk(const fp_watchdog *watchdog);
int64_t fp_watchdog_unrecorded_disk(const fp_watchdog *watchdog);

/* Whether it is over `limit`, beyond the little that it takes to delete files. */
bool fp_watchdog_disk_exceeds(const fp_watchdog *watchdog, int64_t limit);
