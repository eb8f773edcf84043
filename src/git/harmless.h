/* Which of git's settings a stranger may change: those known to start no program. */
#pragma once

#include "git/config.h"

#include <stdbool.h>

bool fp_git_setting_is_harmless(const fp_git_setting *setting);

/* The key of a setting that differs between the two and is not harmless, or NULL. */
const char *fp_git_config_risk(const GArray *before, const GArray *after);
