/* The second fence: even with a way out of its mounts, a sandbox could open nothing else. */
#pragma once

#include "isolate/plan.h"

/* Landlock forbids mounting, so this follows the last mount. */
void fp_landlock_restrict(const fp_plan *plan);

/* The same among the host's own files: only `folder` and the devices can be written. */
void fp_landlock_restrict_to(const char *folder, char **readable, const char *const *devices);
