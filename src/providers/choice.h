/* From what `--provider` says to a provider and its configuration. */
#pragma once

#include "providers/provider.h"

typedef struct {
    const fp_provider *provider;
    char *name;          /* as it is to be asked for again */
    json_t *config;      /* an object, with its secrets in the clear */
    fp_service *service; /* NULL for the native provider */
    GStrv lent;          /* the variables that it took from the caller, or NULL */
} fp_provider_choice;

void fp_provider_choice_clear(fp_provider_choice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_provider_choice, fp_provider_choice_clear)

/*
 * `name` is one that the tenant has stored, or for the administrator also a provider's own; NULL is
 * the tenant's default. It is called for each new sandbox, and again whenever one needs a place.
 * If `environment`, which may be NULL, has none of the provider's variables, the server's count.
 */
int fp_provider_choose(const char *tenant, const char *name, char **environment,
                       fp_provider_choice *choice, fp_error *err);
