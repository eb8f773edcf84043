/* The cgroups under which this server makes those of its sandboxes. Fixed once it has started. */
#pragma once

typedef enum {
    FP_MEMORY_CONTROLLER,
    FP_PIDS_CONTROLLER,
    FP_CPU_CONTROLLER,
    FP_CPUACCT_CONTROLLER,
    FP_CONTROLLER_COUNT,
} fp_controller;

typedef struct {
    int version; /* 2, 1, or 0 without cgroups */
    /* -1 for a controller that is missing. Several may be the same folder, and in v2 all are. */
    int parents[FP_CONTROLLER_COUNT];
} fp_cgroup_hierarchy;

extern fp_cgroup_hierarchy fp_hierarchy;

void fp_hierarchy_open(void);
void fp_hierarchy_close(void);
