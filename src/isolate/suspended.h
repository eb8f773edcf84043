/* The arguments of a process whose call a filter has held up. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

int fp_suspended_read(pid_t pid, uint64_t address, void *data, size_t size);
int fp_suspended_read_path(pid_t pid, uint64_t address, char path[PATH_MAX]);

/* One of its descriptors, or its current folder for AT_FDCWD, as O_PATH. */
int fp_suspended_open(pid_t pid, int fd);
