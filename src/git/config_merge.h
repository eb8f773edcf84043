/* Carries harmless settings from one version of a settings file into another. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * `theirs` with each harmless key that only `ours` has changed since `base`, which may be NULL.
 * Without `removes`, a key that ours lacks stays. NULL if git would refuse `theirs`.
 */
GString *fp_git_config_merge(const GArray *base, const GArray *ours, const GString *theirs,
                             bool removes);
