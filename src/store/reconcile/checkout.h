/* What belongs to one work tree: its HEAD, its index, and the state of a merge or a rebase. */
#pragma once

#include "store/reconcile/refs.h"

/* `refs` are those of its repository, already merged. */
void fp_checkout_merge(fp_refs *refs, const char *git_dir);

/* The index alone, if it is chosen. */
void fp_checkout_merge_index(fp_revision *revision, const char *git_dir);

/* Whether the sandbox is on the host's branch with an index that lacks the host's changes. */
bool fp_checkout_index_is_behind(const fp_files *files, const char *git_dir);
