/*
 * While processes are alive, the layer that they write to cannot be sealed. A mirror copies what
 * has changed in it into new layers, so that those, stacked on what it was mounted over, hold what
 * the sandbox sees.
 */
#pragma once

#include "store/layer.h"

typedef struct fp_mirror fp_mirror;

/* Borrows the folder of the mounted layer and the sandbox's /proc. Nothing has been copied yet. */
fp_mirror *fp_mirror_new(int layer_fd, int proc_fd);
void fp_mirror_free(fp_mirror *mirror);

/*
 * Creates `layer`, not yet sealed, with what changed since the last take that was confirmed.
 * Returns 1, or 0 and creates nothing if nothing changed, or -1.
 */
int fp_mirror_take(fp_mirror *mirror, const fp_id *layer, fp_error *err);

/* The latest take has become a step. */
void fp_mirror_confirm(fp_mirror *mirror);

/* From now on each take walks the whole layer, as it does where the kernel gives no notices. */
void fp_mirror_stop_watching(fp_mirror *mirror);
