#pragma once

#include "base/json.h"
#include "history/snapshots.h"

json_t *fp_snapshot_describe(const fp_snapshot *snapshot);

/* `S`, or `N@S`. A bare name means the snapshot of `project`, if that is set and has one. */
fp_snapshot *fp_snapshot_find_anywhere(const char *tenant, const char *reference,
                                       const char *project, fp_error *err);
