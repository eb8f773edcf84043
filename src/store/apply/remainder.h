/* What is left of a stack once some of its changes have been applied. */
#pragma once

#include "store/review/selection.h"

/*
 * Builds `layer`, sealed, to stand in for the stack but for an import: the changes that were not
 * chosen, and the home and temporary folders. Returns 0 and makes none if nothing is left, 1 if it
 * made one, and -1 on failure.
 */
int fp_remainder_build(const fp_selection *selection, const fp_id *layer, fp_error *err);

/* The same, but it makes an empty layer if nothing is left. Returns 0 or -1. */
int fp_remainder_make(const fp_selection *selection, const fp_id *layer, fp_error *err);
