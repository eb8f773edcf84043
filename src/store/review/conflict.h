/* How a change stands against the host's entry, whose version is `now`. */
#pragma once

#include "store/stack.h"

/* Whether the host still has what the change was made to. Doubt is false. */
bool fp_host_is_unchanged(const fp_files *files, const fp_change *change, const fp_version *now);

/* Whether it has the very file or link that the change leads to. */
bool fp_host_has_result(const fp_files *files, const fp_change *change, const fp_version *now);

/* Why it is a conflict if neither holds. */
const char *fp_conflict_reason(const fp_change *change, const fp_version *now);

/* Whether a sync has put conflict markers in it, and some are left. */
bool fp_change_is_unresolved(const fp_change *change);
