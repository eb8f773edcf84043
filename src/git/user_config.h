/* The system's and the user's settings for git, with their includes followed as git would. */
#pragma once

#include <stdbool.h>

#include "git/config.h"

typedef struct {
    char **environment; /* gives HOME, XDG_CONFIG_HOME and GIT_CONFIG_* */
    /* The host's paths of the repository that decides `includeIf`; NULL outside one. */
    const char *git_dir, *common_dir;
    bool includes_all; /* whatever the conditions say */
    /* If set, it hears of each file that is looked for. */
    void (*reading)(void *context, const char *path);
    void *context;
} fp_git_lookup;

/* The entries in git's order, as fp_git_config_parse gives them. Never NULL. */
GArray *fp_git_user_config(const fp_git_lookup *lookup);
