/*
 * File work through directory descriptors, safe on trees that a sandbox wrote. Failure is -1 or
 * NULL with errno set, so that the caller can say what it was attempting.
 */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

#include "base/fd.h"
#include "base/path.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Opens `path` ("" is `dir` itself) without following any link or leaving `dir`. */
int fp_open_beneath(int dir, const char *path, int flags, mode_t mode);

/* The same as O_PATH, but following links as openat2's RESOLVE_BENEATH or RESOLVE_IN_ROOT does. */
int fp_open_through_links(int dir, const char *path, unsigned confinement);

/* As fp_open_beneath, for reading a regular file; anything else is EINVAL, and a FIFO cannot block.
 */
int fp_open_regular(int dir, const char *path);

/* The same for listing a directory. */
DIR *fp_open_listing(int dir, const char *path);

/* The next entry other than "." and "..", or NULL. `d_type` is always filled in. */
struct dirent *fp_next_entry(DIR *listing);

/* The rest of a file; EFBIG past `max_size`. */
GString *fp_read_all(int fd, size_t max_size);

/* The same for a file that a person wrote. `fd` may be the -1 of a failed open. */
GString *fp_read_input(int fd, size_t max_size, const char *what, fp_error *err);

/* A whole trusted file, following links: settings, /proc and cgroups. */
GString *fp_read_file(int dir, const char *path, size_t max_size);

/* Copies a regular file's content to an empty one, sharing blocks and keeping holes. */
int fp_copy_content(int from, int to);

/* Removes a file or a tree of any depth and any modes. One that is absent counts as removed. */
int fp_remove_tree(int dir, const char *name);
