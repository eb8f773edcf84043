/* What belongs to one work tree: its HEAD, its index, and the state of a merge or a rebase. */
#pragma once

#include "store/reconcile/refs.h"

/* `refs` are those of its repository, already merged. */
void fp_checkout_merge(fp_refs *refs, const char *git_dir);
