/* Makes one overlay folder out of several. Failure is -1 with errno set. */
#pragma once

#include <stdint.h>

#include "base/overlay.h"
#include "store/layer.h"

/* A layer's overlay folders besides the trees. They have no record. Ends with NULL. */
extern const char *const fp_private_folders[];

typedef struct {
    const fp_id *id;
    int64_t copied; /* bytes so far */
} fp_new_layer;

/*
 * Puts an entry of a sealed folder in one of `layer`. A hard link would show in its link count and
 * ctime, which gzip and tar mind, so it is a copy for as long as that is cheap.
 */
int fp_carry_file(fp_new_layer *layer, int from, const char *name, int to);

/*
 * Creates `folder` in `layer`, so that over any lower layers it shows what the folders of that name
 * in `stack` do, unless none has one. Returns how many entries it holds.
 */
int64_t fp_flatten(const fp_stack *stack, const char *folder, fp_new_layer *layer);
