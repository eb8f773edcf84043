/* The images that are here, and their names. Safe on any thread. */
#pragma once

#include <stdint.h>

#include "images/config.h"
#include "images/layers.h"

/* While one is held, it is neither evicted nor removed. */
typedef struct fp_image {
    char *digest; /* of its configuration, which covers the content of its layers */
    char *source; /* a reference that gets it again; NULL if it was built here */
    fp_image_config config;
    char *workdir; /* where a sandbox with no project works; NULL if the image does not care */
    char *home;    /* its user's; the store fills it in */
    bool is_shared;
} fp_image;

/* By its whole digest. */
fp_image *fp_image_hold(const char *digest, fp_error *err);

/* By a name that was given with this stamp ("" for none), or else by the start of its digest. */
fp_image *fp_image_hold_named(const char *name, const char *stamp, fp_error *err);

void fp_image_release(fp_image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_image, fp_image_release)

fp_image_layers *fp_image_layers_of(const fp_image *image, fp_error *err);

/* Stores one unless it is there, and holds it. */
fp_image *fp_image_add(const fp_image *described, const fp_image_layers *layers, fp_error *err);

typedef struct {
    const char *name;
    const char *stamp; /* the state of the file that it names, or "" */
    bool is_chosen;    /* by the administrator, so that it could not be pulled again */
} fp_image_name;

/* Moves the name to this image. One that is left without a name is no longer shared. */
int fp_image_set_name(const fp_image *image, const fp_image_name *name, fp_error *err);
int fp_image_share(fp_image *image, fp_error *err);

/* {digest, names, bytes, shared, in_use, created, used}, newest first; or only one's. */
json_t *fp_image_list(const char *only_digest, int64_t offset, int64_t limit, fp_error *err);

/* What all layers take, each counted once; or -1. */
int64_t fp_images_bytes(fp_error *err);

/*
 * Takes away a name, unless that is NULL, and the image unless it has another. One that a sandbox
 * or a snapshot needs is a conflict. Returns whether the image is gone, or -1.
 */
int fp_image_remove(const char *digest, const char *name, fp_error *err);

/* Removes the images that were used longest ago, until the rest fit or all are to be kept. */
int fp_images_evict(int64_t most_bytes, fp_error *err);

/* Changes whenever layers have been removed. */
unsigned fp_image_removals(void);
