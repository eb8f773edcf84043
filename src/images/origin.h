/* Where an image comes from, and reading its manifest there. Nothing in it is believed unchecked.
 */
#pragma once

#include "base/json.h"
#include "images/blob.h"
#include "images/reference.h"

typedef struct fp_image_origin fp_image_origin;
struct fp_image_origin {
    /* A file with the blob, which has not been checked. `doing` is for progress. */
    int (*open)(fp_image_origin *self, const fp_image_blob *blob, const char *doing, fp_error *err);
    void (*close)(fp_image_origin *self);

    /* An OCI manifest, whose pieces may have a `path` in place of a digest. */
    json_t *manifest;
    char *pinned; /* a reference to this very image, as far as one can be */
};

/* `environment` is the administrator's, and leads to their credentials. */
fp_image_origin *fp_image_registry_open(const fp_image_reference *reference, char **environment,
                                        fp_image_watcher *watcher, fp_error *err);

/* `tag`, or NULL, chooses among several images. An archive may hold `most_bytes`. */
fp_image_origin *fp_image_layout_open(const char *path, const char *tag, int64_t most_bytes,
                                      fp_error *err);

void fp_image_origin_free(fp_image_origin *origin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_image_origin, fp_image_origin_free)

/* Borrows from a descriptor. */
int fp_image_blob_described(const json_t *descriptor, fp_image_blob *blob, fp_error *err);

/* Reads and checks a manifest or a configuration. `digest`, unless NULL, gets its digest. */
json_t *fp_image_read_document(fp_image_origin *origin, const fp_image_blob *blob, char **digest,
                               fp_error *err);

/* Sets the manifest: `document`, or if that is an index, the one that it has for this machine. */
int fp_image_choose_manifest(fp_image_origin *origin, json_t *document, fp_error *err);

/* Whether a platform, or a configuration, is for this machine. */
bool fp_image_runs_here(const json_t *platform);

#ifdef __aarch64__
#define FP_IMAGE_ARCHITECTURE "arm64"
#else
#define FP_IMAGE_ARCHITECTURE "amd64"
#endif

enum {
    FP_IMAGE_LARGEST_DOCUMENT = 8 << 20
};
