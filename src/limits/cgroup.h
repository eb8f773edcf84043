/* A cgroup for each sandbox, where this machine lets the server make them. Safe on any thread. */
#pragma once

#include <stdbool.h>

#include "limits/limits.h"

/*
 * Finds out what is available and removes what a dead server left. Call it with the state folder
 * open and locked, before any thread or child starts: the server may move to another cgroup.
 */
void fp_cgroups_start(void);
void fp_cgroups_stop(void);

/* "cgroup2", "cgroup1" or "rlimits". */
const char *fp_cgroups_mechanism(void);

/* Whether cgroups enforce `cpus`. If not, a sandbox is pinned to that many processors. */
bool fp_cgroups_limit_cpus(void);

typedef struct fp_cgroup fp_cgroup;

enum {
    FP_CGROUP_MAX_TASK_FILES = 4
};

/* How a new process gets in. The descriptors belong to the cgroup. */
typedef struct {
    int folder; /* v2, for CLONE_INTO_CGROUP; else -1 */
    /* v1: a thread that writes "0" to these moves itself without the kernel's global lock. */
    int task_files[FP_CGROUP_MAX_TASK_FILES];
    size_t task_file_count;
} fp_cgroup_entrance;

/* With these limits set. Under "rlimits" it succeeds with an entrance that leads nowhere. */
fp_cgroup *fp_cgroup_new(const fp_limits *limits, fp_error *err);
const fp_cgroup_entrance *fp_cgroup_entrance_of(const fp_cgroup *cgroup);

/* Sets how many keepers there are, which like init do not count against `pids`. */
void fp_cgroup_allow_keepers(fp_cgroup *cgroup, int64_t count);

/* The RLIMIT_NPROC to set, or 0: beside a cgroup, it would refuse first and keep no count. */
int64_t fp_cgroup_process_rlimit(const fp_cgroup *cgroup);

/* Call once its last process has been reaped. */
void fp_cgroup_free(fp_cgroup *cgroup);

/* What the kernel has counted. Without cgroups the first is false and the others -1. */
bool fp_cgroup_ran_out_of_memory(const fp_cgroup *cgroup);
int64_t fp_cgroup_refused_processes(const fp_cgroup *cgroup);
int64_t fp_cgroup_memory(const fp_cgroup *cgroup);  /* without the page cache */
double fp_cgroup_cpu_time(const fp_cgroup *cgroup); /* counted only under a limit on it */
