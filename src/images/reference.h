/* The ways to name an image. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    enum {
        FP_IMAGE_IN_REGISTRY, /* or a name that was given here */
        FP_IMAGE_AT_PATH,     /* an OCI layout, or an archive of one or from `docker save` */
        FP_IMAGE_BY_DIGEST,   /* of one that is here */
    } kind;
    char *name; /* its one spelling, such as docker.io/library/debian:12 */
    char *host, *repository;
    char *version; /* a tag, or the digest of a manifest */
} fp_image_reference;

/* A path stays as it was written, with any :TAG, but without a prefix such as `oci:`. */
int fp_image_reference_parse(const char *text, fp_image_reference *reference, fp_error *err);

void fp_image_reference_clear(fp_image_reference *reference);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_image_reference, fp_image_reference_clear)

/* Whether it is `sha256:` and 64 digits. */
bool fp_image_is_digest(const char *text);

/* The end of a name, without what goes without saying. */
const char *fp_image_short_name(const char *name);
