#pragma once

#include <sys/types.h>

/*
 * SIGKILL; but SIGALRM for one that has become root. That has sudo kill its command, which nothing
 * else here may, and another cuts short the two seconds that it gives it.
 */
int fp_deadly_signal(pid_t process);

/* Kills and reaps everything beneath this process, a subreaper. Returns how many it reaped. */
int fp_descendants_end(void);

/* The same, but it does not wait for those that it may not kill, such as what sudo started. */
void fp_descendants_end_own(void);
