/*
 * A state from before an apply knows the host as it was then, so its diff would list what has been
 * applied since, and undoing that would look like a conflict.
 */
#pragma once

#include "store/layer.h"

/*
 * Builds `layer`, sealed, to lie on `state`. It changes no file, but takes the host's version as
 * the base of each path where that is just what `applied` has. Returns 0 and makes none if there is
 * no such path, 1 if it made one, and -1 on failure.
 */
int fp_layer_rebase(const fp_stack *state, const fp_stack *applied, const fp_id *layer,
                    fp_error *err);
