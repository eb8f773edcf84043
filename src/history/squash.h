/*
 * Keeps the chain of layers short. Squashed layers are shortcuts: every step keeps its own layer,
 * and no state shows anything else than before.
 */
#pragma once

#include "base/error.h"
#include "base/id.h"

enum {
    FP_SQUASH_FEWEST = 8 /* layers that are worth making into one */
};

/* Squashes what is due under a head. */
int fp_squash(const fp_id *head, fp_error *err);

/*
 * The state that pinned layers are, as at most `most` layers, to unref. If there are more because
 * the background has not kept up, this does the squashing.
 */
GArray *fp_squash_to_fit(GArray *layers, size_t most, fp_error *err);
