/*
 * The files of a shim. Overlays use it while it changes, so an entry is built aside and renamed
 * into place, and a folder that leaves is moved to an attic: an overlay that has looked it up keeps
 * it, whiteouts and all. Paths are relative. Failure is -1 with errno set.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    char *name; /* of its folder in scratch/ */
    char *path;
    int fd;
    int attic_fd;
    uint64_t attic_first; /* entries of the attic are numbered from here */
    uint64_t attic_next;  /* up to here */
} fp_shim;

int fp_shim_create(fp_shim *shim);
void fp_shim_destroy(fp_shim *shim);

/* Each replaces what is at `path`, and leaves the parent's mode and times to fp_shim_mirror. */
int fp_shim_put_folder(fp_shim *shim, const char *path, bool opaque);
int fp_shim_put_whiteout(fp_shim *shim, const char *path);
int fp_shim_put_text(fp_shim *shim, const char *path, const GString *text, const struct stat *like);
int fp_shim_put_copy(fp_shim *shim, const char *path, int host_root);
int fp_shim_remove(fp_shim *shim, const char *path);

/* Gives a folder the mode and times of the host's. */
int fp_shim_mirror(const fp_shim *shim, const char *path, const struct stat *like);

/* Deletes what went to the attic before `attic_next` was `mark`. */
void fp_shim_clear_attic(fp_shim *shim, uint64_t mark);
