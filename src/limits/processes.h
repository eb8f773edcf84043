/* A sandbox's processes, seen from outside through the sandbox's own /proc. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

#include "limits/meter.h"

typedef struct {
    pid_t pid; /* as the sandbox numbers it, like `parent` */
    pid_t parent;
    pid_t host_pid;  /* 0 until fp_processes_find_on_host */
    char folder[32]; /* in /proc: its own, or a thread's if the first thread has ended */
    unsigned keeper; /* its number if it is a command's keeper, else 0 */
    bool has_keepers_name;
    int64_t threads;
    double cpu_time_s;      /* with that of the children that it waited for */
    int64_t private_memory; /* resident or swapped; what a fork still shares counts in both */
    int64_t shared_memory;  /* resident */
    int64_t page_tables;
} fp_process;

/* Of fp_process; by rising pid; init is among them. */
GArray *fp_processes_list(int proc);

fp_census fp_processes_total(GArray *processes);

/* Opens a file in the process's folder. */
int fp_process_open(int proc, const fp_process *process, const char *name, int flags);

/* NULL if it is not there. */
fp_process *fp_processes_find(GArray *processes, pid_t pid);

/* Fills in their numbers in the server's namespace. An older kernel takes a look at every process
 * of the host. */
void fp_processes_find_on_host(int proc, GArray *processes);
