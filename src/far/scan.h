/* Finds what has changed in a tree, by walking it and comparing with an index of the last walk. */
#pragma once

#include "transfer/link.h"

typedef struct fp_index fp_index;
void fp_index_free(fp_index *index);

typedef struct {
    fp_link *link;     /* takes the delta; or NULL */
    GString *left_out; /* the first entry that cannot be read, or lies too deep */
    bool changed;
    int64_t disk;
} fp_scan;

/* `before` may be NULL, and stays as it is. Returns the new index. */
fp_index *fp_scan_tree(fp_scan *scan, const char *root, const fp_index *before, fp_error *err);
