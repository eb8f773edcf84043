/* A command under review: run in a fork that no call reaches, and adopted if it is approved. */
#pragma once

#include "approvals/approvals.h"
#include "core/target.h"

/* Adds what it printed and changed to the question's `shown`, and fills in its `effect`. */
int fp_trial_run(fp_call *call, const fp_target *target, fp_question *question, fp_id *fork,
                 fp_error *err);

/* Makes the fork's files the sandbox's, as one step, and returns the call's result. A sandbox that
 * the call made is kept as it asked. */
json_t *fp_trial_adopt(const json_t *effect, fp_error *err);

/* Unless it has been kept. */
void fp_trial_discard(const char *fork);
