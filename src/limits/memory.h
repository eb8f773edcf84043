/* The memory that a sandbox's processes use, where no cgroup counts it. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* Memory that is held as files, whether or not anyone maps it; System V segments too. */
typedef struct {
    int64_t bytes;
    dev_t shm;          /* all of this device is in `bytes` */
    GHashTable *inodes; /* and so are these */
} fp_memory_files;

typedef struct {
    int64_t least;
    int64_t most;
} fp_memory_range;

/* Free of cost, from the sizes in `processes`, which count shared pages once for each sharer. */
fp_memory_range fp_memory_bounds(GArray *processes, const fp_memory_files *files);

/*
 * With each page counted once, for which the kernel walks every page table. Processes that share
 * all of their memory count once only if they have been found on the host.
 */
int64_t fp_memory_exact(int proc, GArray *processes, const fp_memory_files *files);
