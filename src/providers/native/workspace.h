/* The folders of a new layer, which an instance writes to. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "isolate/protocol.h"
#include "store/layer.h"

typedef struct {
    mode_t tree_modes[FP_TREE_COUNT]; /* of each tree's root; 0 where there is no tree */
    bool over_sealed_layers;
    bool has_image; /* then `root` takes the place of `home` and `tmp` */
} fp_workspace_shape;

typedef struct {
    fp_overlay_tag tag;
    int context; /* refreshes it */
    int spare;   /* a mount of it that is attached nowhere */
} fp_overlay;

typedef struct {
    size_t count;
    uint64_t checksum; /* of their names and modes; 0 where the count is enough */
} fp_entry_tally;

typedef struct {
    fp_id layer;
    int fd; /* -1 when there is none */
    fp_workspace_shape shape;
    GArray *overlays;   /* of fp_overlay: those over it, and the shared folders' */
    int64_t exposed_ns; /* the least ctime that a change by a command could have */
    int64_t clock_offset_us;
    fp_entry_tally mount_points; /* entries that init made outside the trees */
} fp_workspace;

int fp_workspace_create(fp_workspace *workspace, const fp_workspace_shape *shape, fp_error *err);

/* Whether anything was written to a tree. Doubt is true. */
bool fp_workspace_trees_written(const fp_workspace *workspace);

/* The same for any of it. Needs fp_workspace_count_mount_points before the first command. */
bool fp_workspace_written(const fp_workspace *workspace);
void fp_workspace_count_mount_points(fp_workspace *workspace);

/* Makes the overlays of the trees, or of the shared folders, forget what they saw of the host. */
int fp_workspace_refresh(const fp_workspace *workspace, bool trees, bool shared, fp_error *err);

/* A tree as the sandbox sees it, borrowed; -1 if it does not follow the host. */
int fp_workspace_view(const fp_workspace *workspace, fp_tree tree);

/* Call before a command can reach it. */
void fp_workspace_expose(fp_workspace *workspace);

/*
 * If no command changed anything in it, makes it ready for another sandbox and returns true.
 * Making and removing its folders and overlays would be a third of all that a short sandbox costs.
 */
bool fp_workspace_reset(fp_workspace *workspace);

/* Leaves the layer to whoever has sealed it. */
void fp_workspace_keep(fp_workspace *workspace);

/* Call once nothing has it mounted. */
void fp_workspace_discard(fp_workspace *workspace);
