/* Three-way merges of text, with conflicts marked as git marks them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    FP_FAVOUR_NEITHER,
    FP_FAVOUR_OURS,   /* the sandbox */
    FP_FAVOUR_THEIRS, /* the host */
} fp_favour;

/* With a NULL `base`, all lines that differ conflict. NULL if the merge fails. */
GString *fp_merge_text(const GString *base, const GString *ours, const GString *theirs,
                       fp_favour favour, bool *clean);

/* Whether the first or last marker of a conflict from such a merge is still there. */
bool fp_has_markers(const GString *text);

/* Keeps one side of each conflict whose three markers are all there. */
void fp_resolve_markers(GString *text, fp_favour favour);
