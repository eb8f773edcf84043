/* The pieces that an image is stored in, and checking them against their digests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    const char *digest; /* NULL where only the content is known, as in `docker save` archives */
    const char *path;   /* or NULL for where its digest puts it */
    int64_t size;       /* -1 if it is not known */
    bool is_manifest;
} fp_image_blob;

/* Whoever waits for an image. */
typedef struct {
    /* A line for a person. One that is passing, such as a count, gives way to the next. */
    void (*tell)(void *context, const char *line, bool is_passing);
    bool (*is_cancelled)(void *context);
    void *context;
    gint64 told_at;
} fp_image_watcher;

/* Tells how far something has come, if it is time to. `total` may be -1. False if cancelled. */
bool fp_image_progress(fp_image_watcher *watcher, const char *doing, int64_t done, int64_t total);

/* Reads a whole file. Both give "sha256:...". */
char *fp_image_digest_file(int fd, fp_error *err);
char *fp_image_digest_text(const char *text, size_t size);

/* `what` names the piece in the message. */
int fp_image_check_digest(const char *what, const char *found, const char *wanted, fp_error *err);

int fp_image_fail_too_large(fp_error *err);

typedef struct {
    const char *digest; /* of the tar */
    int64_t *room;      /* how large that may be; it is lessened by the size */
    const char *doing;
    fp_image_watcher *watcher;
} fp_image_expansion;

/* A scratch file with the checked tar that a layer's blob holds: plain, or by gzip or zstd. */
int fp_image_expand(int blob, const fp_image_expansion *wanted, fp_error *err);
