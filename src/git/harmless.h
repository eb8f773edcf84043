/* Which of git's settings a stranger may change: those known to start no program. */
#pragma once

#include "git/config.h"

#include <stdbool.h>

bool fp_git_setting_is_harmless(const fp_git_setting *setting);

/* Whether it is the network URL of a remote that has none among `old_keys`. */
bool fp_git_setting_adds_plain_remote(const fp_git_setting *setting, GHashTable *old_keys);

/* The key of a setting that differs between the two and is not harmless, or NULL. */
const char *fp_git_config_risk(const GArray *before, const GArray *after);
