/* A frozen sandbox lies on a copy of the project, in place of the host's. */
#pragma once

#include "store/layer.h"
#include "view/watch.h"

typedef struct {
    const char *roots[FP_TREE_COUNT]; /* NULL where there is none, as is its watch */
    fp_watch *watches[FP_TREE_COUNT];
    bool (*is_cancelled)(void *context); /* or NULL */
    void *context;
} fp_import_request;

/*
 * Builds `layer`, sealed, with all that a sandbox would see of the trees. Its record has each entry
 * as the host's version of itself. Leaves nothing if it fails or is cancelled.
 */
int fp_import(const fp_import_request *request, const fp_id *layer, fp_error *err);
