/* Keeps services in the database, sealed whole: see database/cipher.h. */
#pragma once

#include "services/service.h"

/* Whose services, and who is asking. What the administrator wrote, a tenant cannot change. */
typedef struct {
    const char *tenant;
    bool by_administrator;
} fp_service_access;

/* Checks it and adds it. One with the same name must be of the same kind, and is replaced. */
int fp_service_store(fp_service_access access, const char *name, const fp_service_kind *kind,
                     json_t *values, fp_error *err);

int fp_service_remove(fp_service_access access, const char *name, fp_error *err);

/* The steps of fp_service_load that come before fp_fields_complete. */
fp_service *fp_service_find(const char *tenant, const char *name, fp_error *err);
int fp_service_check_purpose(const fp_service *service, fp_purpose purpose, fp_error *err);

/* Makes it the default for its purpose, or no longer. */
int fp_service_set_default(const char *tenant, const char *name, bool is_default, fp_error *err);

/* `[{name, kind, purpose, default, set_by, settings}]` by name, masked. */
json_t *fp_service_list(fp_service_access access, fp_error *err);

const char *fp_purpose_name(fp_purpose purpose);
