/* One version of a file, as a patch needs it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct {
    mode_t mode; /* 0 where the file does not exist */
    uint64_t size;
    GString *bytes; /* all of it, or NULL if it is too large to hold */
    int fd;         /* read when `bytes` is NULL */
} fp_blob;

typedef struct {
    char text[65];
} fp_object_name;

/* Whether it can be compared line by line: it has no NUL, and not too many lines. NULL cannot. */
bool fp_is_text(const GString *bytes);

/* These return -1 with errno set. */
int fp_blob_name(const fp_blob *blob, bool sha256, fp_object_name *name);

/* Writes the `literal` hunk of a binary patch: deflated, in lines of base 85. */
int fp_blob_write_literal(const fp_blob *blob, FILE *out);
