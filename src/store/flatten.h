/* Makes one overlay folder out of several. Failure is -1 with errno set. */
#pragma once

#include <stdint.h>

#include "store/layer.h"

/* A layer's overlay folders besides the trees. They have no record. Ends with NULL. */
extern const char *const fp_private_folders[];

/*
 * Creates `folder` in `layer`, so that over any lower layers it shows what the folders of that name
 * in `stack` do, unless none has one. Files are hard links. Returns how many entries it holds.
 */
int64_t fp_flatten(const fp_stack *stack, const char *folder, const fp_id *layer);

int fp_make_whiteout(int folder, const char *name);
