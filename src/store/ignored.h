/* Which paths git would ignore in a sandbox. Each file of rules and each index is read once. */
#pragma once

#include "store/stack.h"

typedef struct fp_ignored fp_ignored;

/* `environment` is the user's, and leads to their global excludes; it may be NULL. */
fp_ignored *fp_ignored_new(const fp_files *files, char **environment);
void fp_ignored_free(fp_ignored *ignored);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_ignored, fp_ignored_free)

/* What is tracked is never ignored. A `.git` is ignored only along with its work tree. */
bool fp_is_ignored(fp_ignored *ignored, const char *key, bool is_dir);

/* NULL, or which limit the ignore files have passed. Then an ignored path may be missed. */
const char *fp_ignored_excess(const fp_ignored *ignored);

/* Whether the index of the repository around `key` lists it, on either side, or may do so. */
bool fp_is_tracked(fp_ignored *ignored, const char *key, bool is_dir);
