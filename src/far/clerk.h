/* The thread that keeps a place's files. There is one. */
#pragma once

#include <stdint.h>

/* Borrows the place's folder and its trees, which end with NULL. Returns -1 with errno set. */
int fp_clerk_start(int socket, const char *place, char **roots);
void fp_clerk_stop(void);

/* For the warden's thread. Walking takes time, so the answer may be an earlier one. */
int64_t fp_clerk_unscanned_disk(void);
