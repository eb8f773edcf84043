/* Getting an image that the administrator named. No one else may: it reaches hosts and files. */
#pragma once

#include "images/blob.h"
#include "images/store.h"

typedef struct {
    const char *folder; /* where a relative path starts; or NULL */
    char **environment; /* for credentials and FORKPEN_IMAGE_CACHE */
    fp_image_watcher watcher;
} fp_image_puller;

/* From the store if it is there under that name, unless `anew`; else from where it lies. */
fp_image *fp_image_pull(fp_image_puller *puller, const char *reference, bool anew, fp_error *err);

/* Only from the store. `name`, unless NULL, gets the name that found it, or NULL for a digest. */
fp_image *fp_image_find(const fp_image_puller *puller, const char *reference, char **name,
                        fp_error *err);

/* How much all images may take; or -1. */
int64_t fp_image_cache_size(const fp_image_puller *puller, fp_error *err);

/* Where a sandbox of this image works if it has no project; NULL for an empty workspace. */
char *fp_image_choose_workdir(const fp_image_config *config, const fp_image_layers *layers);
