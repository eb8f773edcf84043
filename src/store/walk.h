/* The first half of a seal: which entries a step wrote or removed, before any is read. */
#pragma once

#include "store/ignored.h"

typedef struct {
    fp_change after;  /* with the base, but not yet FP_SAME or FP_DOUBT */
    fp_change before; /* what the layers below say; its key is NULL if this is the first change */
    int64_t mtime_ns;
    bool copied_up; /* without it the sandbox would see the host's entry */
} fp_written;

typedef struct {
    const fp_id *layer;
    const fp_files *below;
    const fp_host_knowledge *host;
    fp_ignored *ignored;
    GStringChunk *keys;
    GArray *written; /* of fp_written */
    int64_t too_deep;
} fp_step;

/* Walks the layer's upper folders, and of the host only what their whiteouts cover. */
int fp_step_walk(fp_step *step, fp_error *err);

/* What the watcher says of `key`. */
bool fp_step_touched(const fp_step *step, const char *key);
