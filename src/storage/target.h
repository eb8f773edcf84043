/* Where workspaces are kept. Every kind of target takes and gives one as a tar.zst archive. */
#pragma once

#include "services/service.h"

/* A version tells one saved state from another. This is that of a workspace that is not there. */
#define FP_NO_VERSION ""

typedef struct {
    const fp_service_kind *kind;
    /* A descriptor to read it from; not_found if it was never saved. */
    int (*fetch)(const fp_service *target, const char *name, char **version, fp_error *err);
    /*
     * Replaces it whole or not at all, and gives the new version. Unless `expected` is NULL, any
     * other version in its place is a conflict.
     */
    int (*store)(const fp_service *target, const char *name, int archive, const char *expected,
                 char **version, fp_error *err);
    int (*remove)(const fp_service *target, const char *name, fp_error *err);
    /* Appends {name, size, saved} for up to `limit` names past `after`. */
    int (*list)(const fp_service *target, const char *after, size_t limit, json_t *found,
                fp_error *err);
    /* Or NULL: a URL with which anyone may GET or PUT the archive for a while. */
    char *(*presign)(const fp_service *target, const char *name, const char *method,
                     unsigned lifetime_s, fp_error *err);
    /* Or NULL: removes what a `store` that was killed has left. */
    void (*tidy)(const fp_service *target);
} fp_storage;

extern const fp_storage fp_storage_archive, fp_storage_folder, fp_storage_s3;

const fp_storage *fp_storage_of(const fp_service *target);

/* NULL for `name` is the tenant's default. `environment` is as for fp_service_load. */
fp_service *fp_storage_target(const char *tenant, const char *name, char **environment,
                              fp_error *err);

/* Letters, digits, `.`, `_` and `-`. */
int fp_workspace_name_check(const char *name, fp_error *err);

/* For the kinds. */
#define FP_ARCHIVE_SUFFIX ".tar.zst"
int fp_storage_fail_absent(const fp_service *target, const char *name, fp_error *err);
int fp_storage_fail_changed(const fp_service *target, const char *name, fp_error *err);
int fp_storage_test(const fp_service *target, json_t *report, fp_error *err);
