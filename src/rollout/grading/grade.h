#pragma once

#include "core/tool.h"

/*
 * Ends the agent's processes, and grades its sandbox or its final `answer`, which may be NULL.
 * Returns {reward, rewards?, verifier?, error?}; with an error, the reward is null.
 */
json_t *fp_grade(const fp_caller *caller, const json_t *task, const fp_id *sandbox,
                 const char *answer);

/* The same shape for an attempt that did not get so far. `stage` says where it failed. */
json_t *fp_grade_of_failure(const char *stage, const fp_error *err);

/* The stages of a verifier that ran and gave no reward, and of one that was kept from the network.
 */
#define FP_STAGE_VERIFIER "verifier"
#define FP_STAGE_NETWORK "network"

/* Whether the agent's code may have caused it. If so it counts as a failure, and earns no retry. */
bool fp_failure_stands(const json_t *grade);
