/* Merges two versions of git's index, path by path. */
#pragma once

#include <stdint.h>

#include "git/index.h"

typedef struct {
    const fp_git_index *base, *ours, *theirs;
    int64_t theirs_written_s;                          /* the modification time of that file */
    bool (*may_take)(void *context, const char *path); /* from ours; NULL for any */
    void *context;
} fp_index_sides;

/*
 * An index file: theirs, with the paths that only ours has changed. NULL if there are none, or if
 * the result would have a file where it also has a folder.
 */
GString *fp_git_index_merge(const fp_index_sides *sides);
