/*
 * Takes an agent's changes to guarded paths out of its layers, so that what lay there before shows
 * again. This works on the host: no program that the agent could have changed takes part.
 */
#pragma once

#include "rollout/grading/guard.h"
#include "sandbox/sandbox.h"

typedef struct {
    json_t *named;           /* gets the first few paths that were put back */
    const fp_guard *lenient; /* one that keeps what was installed */
    char *installed;         /* the first path that it would have kept, to g_free; or NULL */
} fp_restoration;

/* The layers of a fork, as they are now but for those changes to anything since its step 0. */
GArray *fp_restored_layers(const fp_sandbox *held, const fp_guard *guard, fp_restoration *outcome,
                           fp_error *err);
