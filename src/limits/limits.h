/* What a command may use, and what it did use. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

/* Zero is no limit. */
typedef struct {
    double timeout_s;
    double idle_timeout_s;
    double cpu_time_s;
    double cpus;
    int64_t memory;
    int64_t pids;
    int64_t open_files;
    int64_t disk;
} fp_limits;

typedef enum {
    FP_LIMIT_NONE,
    FP_LIMIT_TIMEOUT,
    FP_LIMIT_IDLE_TIMEOUT,
    FP_LIMIT_CPU_TIME,
    FP_LIMIT_CPUS,
    FP_LIMIT_MEMORY,
    FP_LIMIT_PIDS,
    FP_LIMIT_OPEN_FILES,
    FP_LIMIT_DISK,
} fp_limit;

typedef struct {
    double cpu_time_s;
    int64_t peak_memory;
} fp_usage;

/* "timeout", "idle_timeout", "cpu_time", "cpus", "memory", "pids", "open_files" or "disk". */
const char *fp_limit_name(fp_limit limit);

/* In a container, its limit. */
int64_t fp_machine_memory(void);

/* Chosen from the machine on first use, and the same from then on. */
const fp_limits *fp_limits_defaults(void);

/* Fills in memory, processes and disk where unset; refuses what this machine cannot enforce. */
int fp_limits_complete(fp_limits *limits, fp_error *err);

/* For `manifest` and `doctor`: {NAME: {"default": NUMBER or null, "enforced": "kernel" or
 * "polled"}}. */
json_t *fp_limits_describe(void);
