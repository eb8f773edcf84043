/* How two states of one sandbox differ. It takes the time of the layers that they do not share. */
#pragma once

#include "store/stack.h"

typedef struct {
    const fp_files *before, *after;
    /* Only this key and those under it, or this file of a private folder; NULL for both trees. */
    const char *within;
    /* What `after` no longer records follows the host, which may well have had the same. */
    bool synced;
} fp_comparison;

/*
 * A sorted fp_change for each entry that differs. Its base is the version before, and its content
 * the version after; `layer` is NULL if that was the host's and has not been kept.
 */
GArray *fp_files_compare(const fp_comparison *states);

/* How many layers at the bottom they have in common. */
size_t fp_stacks_shared(const fp_stack *a, const fp_stack *b);
