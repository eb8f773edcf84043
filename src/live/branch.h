/* Forking a sandbox, and moving it to another state. Only files take part, never processes. */
#pragma once

#include "history/history.h"
#include "sandbox/sandbox.h"

/* Fails unless it has started, and so has a history. */
int fp_sandbox_require_started(const fp_sandbox *sandbox, fp_error *err);

/*
 * A new sandbox, held and ready, that begins with the state of `held` at a step or snapshot, or if
 * `at` is NULL as it is now. It shares the settings of `held` unless `spec` has its own.
 */
fp_sandbox *fp_sandbox_fork(fp_sandbox *held, const char *at, const fp_sandbox_spec *spec,
                            fp_error *err);

/*
 * Gives `held` the files that its fork has now, as `step`, and ends what runs in `held`. It is a
 * conflict if the files of `held` have changed since the fork. `fork` is a record from
 * fp_sandbox_find, and may be removed afterwards. Returns whether anything was running, or -1.
 */
int fp_sandbox_adopt(fp_sandbox *held, const fp_sandbox *fork, const fp_step *step, int64_t *number,
                     fp_error *err);
