/*
 * With an image, a sandbox's root is an overlay. The root that the spawner built becomes the layer
 * above the image's: it brings /etc/hosts and the like, and every mount point. Lying in a lower
 * layer, the folders on the way to a mount point cannot be renamed from inside.
 */
#pragma once

#include "isolate/plan.h"

/* Where init mounts that overlay. */
#define FP_NEXT_ROOT "/tmp"

/* In the spawner: puts that layer where the root is built, and completes it once it is filled. */
void fp_image_mount_top(const fp_plan *plan);
void fp_image_prepare_top(const fp_plan *plan, int root);

/* In init. The old root stays in the stage, and leaves with it. */
void fp_image_enter(void);

/* Makes the home and working folders if the image lacks them. Follows its links: confine first. */
void fp_image_make_folders(const fp_plan *plan);
