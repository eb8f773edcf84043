/* Patches as git writes them. */
#pragma once

#include "git/blob.h"

typedef struct {
    bool sha256; /* the repository's hash, by which git checks a binary patch */
    bool binary; /* write binary content, not only that it differs */
} fp_patch_style;

typedef struct {
    size_t added, removed; /* lines */
    bool binary;
} fp_line_count;

/* `prefix` and `path`, in quotes and escaped if the path is not plain ASCII; to g_free. */
char *fp_git_quote(const char *prefix, const char *path);

/* These return -1 with errno set, also once `out` has failed. */
int fp_patch_write(FILE *out, const char *path, const fp_blob *old, const fp_blob *new,
                   fp_patch_style style);
int fp_patch_count(const fp_blob *old, const fp_blob *new, fp_line_count *count);
