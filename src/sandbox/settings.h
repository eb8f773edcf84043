/* What a sandbox is made with, checked and ready for a provider. */
#pragma once

#include "providers/native/pool.h"

typedef struct {
    fp_project project;
    char *home;
    char *user;
    GStrv environment; /* what commands get */
    GStrv read_only, hide, show;
    fp_limits limits;
} fp_settings;

/* Sets the home folder, the user, and the few variables that a sandbox takes from its caller. */
void fp_settings_adopt_caller(fp_settings *settings, char **environment);

/* Borrows from both arguments. */
fp_pool_request fp_settings_pool_request(const fp_settings *settings, char **caller_environment);

void fp_settings_clear(fp_settings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_settings, fp_settings_clear)
