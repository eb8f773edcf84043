/* The plan that every sandbox of one spawner follows. */
#pragma once

#include <stddef.h>

#include "isolate/protocol.h"

/*
 * The spawner keeps the host's folders under /dev/shm, where init mounts the layers from them.
 * Init unmounts all of it before the real /dev/shm takes its place.
 */
#define FP_STAGE "/dev/shm"
#define FP_STAGE_STATE FP_STAGE "/state"
#define FP_STAGE_EMPTY FP_STAGE "/empty"
#define FP_STAGE_OLD_ROOT FP_STAGE "/old-root" /* once init has entered an image */

typedef struct {
    const char *folder, *path, *host_path, *shim;
} fp_plan_tree;

typedef struct {
    fp_step_kind kind;
    bool as_owner;
    const char *path, *source;
    /* It lies where each sandbox mounts something of its own, so init carries it over. */
    bool carried;
    int share; /* the step of the shared folder that it lies in, or -1 */
} fp_plan_step;

typedef struct {
    fp_plan_header head;
    bool privileged; /* started by root */
    const char *state, *home;
    fp_plan_tree trees[FP_ISOLATE_MAX_TREES];
    fp_plan_step *steps;
    char **image_layers;
} fp_plan;

fp_plan fp_plan_receive(void);

/*
 * A shared folder is an overlay of each sandbox's own: through it a host socket or FIFO is only a
 * name, and a concealed file stays concealed when the host replaces it.
 */
static inline bool fp_step_shares_folder(const fp_plan_step *step)
{
    return step->kind == FP_STEP_TOOLCHAIN || step->kind == FP_STEP_DATA;
}

/* The layers of the folder that step number N shares, for printf. */
#define FP_STAGE_SHARE FP_STAGE "/share-%d"
#define FP_STAGE_MASK FP_STAGE "/mask-%d"

static inline bool fp_step_mounts(const fp_plan_step *step)
{
    return step->kind != FP_STEP_FOLDER && step->kind != FP_STEP_LINK;
}
