/* Git's settings without the credentials that people and CI systems put in them. */
#pragma once

#include <glib.h>

typedef enum {
    FP_SETTINGS_HARMLESS,
    FP_SETTINGS_CLEANED,
    FP_SETTINGS_UNREADABLE,
} fp_settings_verdict;

/* `cleaned` gets what may be shown of a settings file: no comments, which can hold anything. */
fp_settings_verdict fp_git_remove_credentials(int dir, const char *path, GString *cleaned);
