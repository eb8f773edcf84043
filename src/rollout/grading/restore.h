/*
 * Takes an agent's changes to guarded paths out of its layers, so that what lay there before shows
 * again. This works on the host: no program that the agent could have changed takes part.
 */
#pragma once

#include "rollout/grading/guard.h"
#include "sandbox/sandbox.h"

/*
 * The layers of a fork, as they are now but for those changes to anything since its step 0. Adds
 * the first few paths to `restored`.
 */
GArray *fp_restored_layers(const fp_sandbox *held, const fp_guard *guard, json_t *restored,
                           fp_error *err);
