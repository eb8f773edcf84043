/* Every kind that `provider add` takes. */
#pragma once

#include "services/service.h"

/* Each is defined as fp_kind_NAME, beside the code that uses it. */
#define FP_SERVICE_KINDS(X) \
    X(folder) X(archive) X(s3) X(directory) X(host) X(docker) X(ssh) X(e2b) X(aws)

#define X(name) extern const fp_service_kind fp_kind_##name;
FP_SERVICE_KINDS(X)
#undef X

/* Ends with NULL. */
extern const fp_service_kind *const fp_service_kinds[];

/* `err` lists the kinds. */
const fp_service_kind *fp_service_kind_named(const char *name, fp_error *err);
