/* One layer in place of several. */
#pragma once

#include <stdint.h>

#include "store/layer.h"

/*
 * Builds `layer`, sealed, to stand in for a run of layers that holds no import. Returns its weight,
 * or -1 and leaves nothing.
 */
int64_t fp_layer_squash(const fp_stack *run, const fp_id *layer, fp_error *err);

/* About how many entries a sealed layer holds, which is what squashing it costs. At least 1. */
int64_t fp_layer_weigh(const fp_id *layer);

/*
 * Whether it holds anything in the home folder or /tmp. A sandbox's first layer has the folders
 * that lead to its mounts there, so in that one only files count.
 */
bool fp_layer_has_private_files(const fp_id *layer, bool is_first);
