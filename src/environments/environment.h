/* What a sandbox needs installed, on its way into the cache. */
#pragma once

#include "environments/install.h"

typedef struct {
    fp_install_job job; /* its onlooker is set by whoever runs it */
    fp_id keys[FP_ECOSYSTEM_COUNT];
} fp_environment;

/* Takes over `requirements`, and a reference to `settings`. `variables` are the creator's. */
fp_environment *fp_environment_new(fp_settings *settings, fp_requirements *requirements,
                                   const json_t *install_settings, char **variables, fp_error *err);
void fp_environment_free(fp_environment *environment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_environment, fp_environment_free)

/* Fails if the policy denies an index that the install needs, or must allow it and does not. */
int fp_environment_check_reach(const fp_environment *environment, bool must_be_allowed,
                               fp_error *err);

/* Adds its mounts and variables to the settings. Returns whether the cache has all of it. */
bool fp_environment_mount(fp_environment *environment);

/* Installs what the cache lacks. */
int fp_environment_build(fp_environment *environment, const fp_onlooker *onlooker, fp_error *err);
