/* The second fence: even with a way out of its mounts, a sandbox could open nothing else. */
#pragma once

#include "isolate/plan.h"

/* Whether this kernel's Landlock can refuse connections to the host's named sockets. */
bool fp_landlock_fences_sockets(void);

/* Landlock forbids mounting, so this follows the last mount. */
void fp_landlock_restrict(const fp_plan *plan);
