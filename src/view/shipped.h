/* Tools that are installed with forkpen, in lib/forkpen/tools: programs, and their manifests. */
#pragma once

#include <glib.h>

#define FP_MANIFEST_SUFFIX ".json"
#define FP_SHIPPED_FOLDER "/run/forkpen/tools" /* where a sandbox has the programs */

/* The paths of both on the host, sorted. */
GStrv fp_shipped_files(void);
