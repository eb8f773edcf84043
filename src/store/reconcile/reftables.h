/*
 * Refs in the reftable format. Its files are one whole: a list from one side with tables from the
 * other has no refs at all. So once both sides have changed them, the host's all stay, and one new
 * table on top holds what the sandbox moved.
 */
#pragma once

#include "store/reconcile/refs.h"

/* For one work tree of that repository. Returns false if the host keeps its own HEAD. */
bool fp_reftables_merge(fp_refs *refs, const char *git_dir);

/* Writes the new table, after the last work tree. */
void fp_reftables_finish(fp_refs *refs);
