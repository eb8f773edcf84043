/* The arguments that decide what a run's trajectories mean, as its folder keeps them. */
#pragma once

#include "core/tool.h"

/* Makes the call's host paths absolute, so that they hold from any folder. */
void fp_run_settle_paths(fp_call *call);

/* They have no secret, and nothing that may change when a run is resumed. */
json_t *fp_run_settings_of(const fp_call *call);

/*
 * Fills in what the call leaves out from the run in `folder`. That may be a stranger's, so what
 * widens a sandbox, and the endpoint, have to be given again.
 */
int fp_run_inherit(fp_call *call, const char *folder, fp_error *err);
