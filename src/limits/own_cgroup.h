/* Where the server itself sits among the cgroups, and what that leaves it. */
#pragma once

#include <stdint.h>

/* Its folder in the v1 hierarchy of `controller`, or with NULL in v2. NULL if it cannot be seen. */
char *fp_own_cgroup(const char *controller);

/* The tightest memory limit on its cgroups and their ancestors, or INT64_MAX. */
int64_t fp_own_memory_limit(void);
