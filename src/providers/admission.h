/* Between a sandbox's settings and its provider: which it is, and whether it can keep them. */
#pragma once

#include "providers/choice.h"

const fp_provider *fp_provider_of(const fp_settings *settings);

static inline bool fp_is_native(const fp_settings *settings)
{
    return !settings->provider.kind;
}

/*
 * Chooses for a new sandbox, whose owner is set. `options`, which may be NULL, go over the stored
 * ones; `environment` is its creator's.
 */
int fp_provider_assign(fp_settings *settings, const char *name, const json_t *options,
                       char **environment, fp_error *err);

/* The choice again, with the configuration as it is now. */
int fp_provider_recall(const fp_settings *settings, fp_provider_choice *choice, fp_error *err);

/*
 * Whose account commands act on, such as "host" or "me@build:22", to g_free; NULL where they are
 * isolated.
 */
char *fp_provider_account(const fp_provider_choice *choice);
char *fp_provider_account_of(const fp_settings *settings);

/* Fails as unsupported if the settings ask for anything that the provider cannot enforce. */
int fp_provider_admit(const fp_settings *settings, fp_error *err);

/* For `manifest`: its guarantees, and how it enforces each limit. */
json_t *fp_provider_guarantees(const fp_provider_choice *choice);
json_t *fp_provider_limits(const fp_provider *provider);
