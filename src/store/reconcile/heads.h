/* Which branch each of the host's work trees is on, and whether it has stayed there. */
#pragma once

#include "store/reconcile/sides.h"

/* Whether the host has neither switched nor committed since the sandbox last saw its HEAD. */
bool fp_head_stood_still(const fp_sides *head, const fp_sides *log);

/* The branches that the host has checked out, each with the key of that work tree's git folder. */
GHashTable *fp_heads_by_branch(const fp_files *files, const char *shared);

/*
 * Whether that work tree would be left behind if its branch took `value`, or with NULL were
 * deleted: its files and index would then belong to another commit than its HEAD.
 */
bool fp_head_would_be_stranded(const fp_revision *revision, const char *git_dir, const char *value,
                               const fp_sides *branch_log);
