/* Watches a mounted sandbox's soft limits, and takes their action. */
#pragma once

#include "live/live.h"

/* NULL if it has none. */
fp_vigil *fp_vigil_new(const fp_soft_limits *soft);
void fp_vigil_free(fp_vigil *vigil);

/* For any thread that holds no lock of the sandbox's. Returns when the next look is due. */
gint64 fp_vigil_keep(fp_live *live);

/* Nothing runs any more, so what goes over next does so anew. */
void fp_vigil_rest(fp_vigil *vigil);
