/* What a stack of layers has changed, against the host's files as they were. */
#pragma once

#include "store/layer.h"

/* Files and links. One that a later step changed back is not counted. */
typedef struct {
    size_t added, modified, deleted; /* outside `.git`, git-ignored ones too */
    size_t in_git;
    bool any; /* also true when only folders changed */
} fp_change_count;

/* Reads only the layers' records, and for a single layer only the head of its record. */
int fp_stack_count(const fp_stack *stack, fp_change_count *count, fp_error *err);
