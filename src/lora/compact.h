#pragma once

#include "lora/adapter.h"

#define FP_COMPACT_MANIFEST "compaction.json"

/*
 * Makes the folder `out`, whole or not at all, with each module at its rank from `ranks`. Returns
 * the manifest that it put there.
 */
json_t *fp_compact(const fp_adapter *adapter, const int *ranks, const char *out, fp_error *err);
