/* What a stack of layers has changed, against the host's files as they were. */
#pragma once

#include <stdint.h>

#include "store/layer.h"

/* What a later step changed back is not counted. */
typedef struct {
    int64_t added, modified, deleted; /* files and links outside `.git`, git-ignored ones too */
    int64_t in_git;
    int64_t folders;
    int64_t hidden;   /* changes to hidden paths, which are never applied */
    int64_t special;  /* FIFOs and sockets, the same */
    int64_t too_deep; /* entries whose path is too long to be a key, the same */
    bool any;         /* there is something to apply */
} fp_change_count;

/* Reads only the head of the newest layer's record. */
int fp_stack_count(const fp_stack *stack, fp_change_count *count, fp_error *err);
