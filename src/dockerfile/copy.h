/* Makes the layer of a COPY, an ADD or a WORKDIR, on the host. */
#pragma once

#include "dockerfile/context.h"
#include "images/layers.h"

typedef struct {
    const fp_context *context;
    fp_image_tree *below;
    GArray *entries;   /* of fp_context_entry */
    GStrv documents;   /* a name and then its text, for each here-document */
    char *destination; /* absolute and clean */
    bool into_folder;  /* even if the image has none there */
    bool unpacks;      /* a source that is a tar, as ADD does */
    int mode;          /* for all that is copied, or -1 */
    int64_t most_bytes;
} fp_copy;

void fp_copy_clear(fp_copy *copy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_copy, fp_copy_clear)

/* A digest of all that decides the layer, apart from those below. Times do not count. */
char *fp_copy_fingerprint(const fp_copy *copy, fp_error *err);

/* For fp_image_layer_order's `make`. */
int fp_copy_make(const fp_copy *copy, int folder, fp_error *err);
