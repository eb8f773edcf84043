/* Joins each provider to the kind, of the same name, that `provider add` stores for it. */
#pragma once

#include "providers/provider.h"

/* Those of the service's values that are among the provider's `options`. */
json_t *fp_provider_config(const fp_provider *provider, const fp_service *service);

/* The `test` of every such kind. */
int fp_provider_test(const fp_service *service, json_t *report, fp_error *err);
