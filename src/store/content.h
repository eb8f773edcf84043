/*
 * The content of a file or a link, behind a descriptor. Failure is -1 or NULL with errno set.
 * What a sandbox wrote may have any mode, and the server may have no privilege but to own it.
 */
#pragma once

#include <stdint.h>

#include "base/overlay.h"

static inline bool fp_has_content(mode_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

/* What tells one state of an entry from another without reading it. All zero if it is absent. */
typedef struct {
    uint64_t mode, size, inode;
    int64_t mtime_ns, ctime_ns;
} fp_version;

fp_version fp_version_of(const struct stat *st);

/* Looks at `path` without following any link. One that leads through a non-folder is absent. */
int fp_version_at(int dir, const char *path, fp_version *version);

/* Whether both are one entry in one state. The first disregards ctime, which a rename changes. */
bool fp_version_same_file(const fp_version *a, const fp_version *b);
bool fp_version_equal(const fp_version *a, const fp_version *b);

/* Follows no link. Anything but a file or a link is EINVAL. */
int fp_content_open(int dir, const char *path);

/* The same for a path in the folder of layers, whatever the modes on the way. */
int fp_content_open_stored(const char *path);

/* All of it, or a link's target; EFBIG past `max_size`. */
GString *fp_content_read(int fd, size_t max_size);

/* False also when either cannot be read. Holes take no time. */
bool fp_content_equal(int a, int b);

/* Makes a copy called `name`, which only its owner can read. */
int fp_content_copy(int fd, int dir, const char *name);
