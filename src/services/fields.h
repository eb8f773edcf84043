/* Checks, completes and shows a service's values, as its kind declares them. */
#pragma once

#include "policy/destination.h"
#include "services/service.h"

/* A tenant's settings fall back on the server's environment if the administrator sets this. */
#define FP_LENDS_ENVIRONMENT "environment"

/* Those of the kind, and the one above if any has a variable; NULL past the last. */
const fp_field *fp_field_at(const fp_service_kind *kind, size_t index);
const fp_field *fp_field_named(const fp_service_kind *kind, const char *name);
bool fp_field_is_administrators(const fp_field *field);

/* The name of its variable that has a value there, or NULL. */
const char *fp_field_variable_in(const fp_field *field, char **environment);

/* Before it is stored. A required field may be absent if the environment can give it later. */
int fp_fields_check(const fp_service *service, fp_error *err);

/* Before it is used: adds what the environment and the fallbacks give. */
int fp_fields_complete(fp_service *service, char **environment, fp_error *err);

json_t *fp_fields_masked(const fp_service *service, bool for_administrator);

/* Where an http or https URL leads. */
int fp_url_destination(const char *url, fp_destination *to, fp_error *err);
