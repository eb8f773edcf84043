/* The operator's settings for installs: where packages come from, and how large the cache is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

typedef enum {
    FP_PYTHON,
    FP_NPM,
    FP_ECOSYSTEM_COUNT,
} fp_ecosystem;

/* As `environment_configure` takes them, with the default of `cache_size`. */
json_t *fp_install_settings(fp_error *err);

/* Stores these members; a null one goes back to its default. */
int fp_install_settings_change(json_t *changes, fp_error *err);

int64_t fp_install_cache_size(const json_t *settings);

typedef struct {
    char *url;   /* NULL for the installer's own default */
    GStrv rules; /* all that an install may reach */
    bool allows_scripts;
    char *secret; /* the name of one of the administrator's, or NULL */
    char *user;   /* whose password that is, for Python; NULL if there is none */
} fp_index;

/* Where none is stored, one of the installers' usual variables in `environment` may name it. */
int fp_index_find(const json_t *settings, fp_ecosystem ecosystem, char **environment,
                  fp_index *index, fp_error *err);

void fp_index_clear(fp_index *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_index, fp_index_clear)
