/*
 * Reads git's index: versions 2 to 4, SHA-1 and SHA-256, split and sparse. The file may be hostile.
 * An index that cannot be read is NULL, which callers treat as doubt.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct fp_git_index fp_git_index;

/* The index in a repository's own folder. A repository with no index file has an empty one. */
fp_git_index *fp_git_index_read(int git_dir);

/* The same through `open_file`, which opens a file of that folder or fails with errno set. */
fp_git_index *fp_git_index_load(int (*open_file)(void *context, const char *name), void *context);

void fp_git_index_free(fp_git_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_git_index, fp_git_index_free)

/*
 * Whether `path`, relative to the work tree, is listed. The files of a submodule are not, nor are
 * those in a folder that a sparse index lists as a whole.
 */
bool fp_git_index_tracks(const fp_git_index *index, const char *path);

/* Whether anything under `folder` is listed. */
bool fp_git_index_tracks_under(const fp_git_index *index, const char *folder);

/* The paths in order, one for each merge stage; NULL past the last. */
const char *fp_git_index_path(const fp_git_index *index, size_t position);

/* Whether both stage the same content, whatever `git status` has cached in them. */
bool fp_git_index_equal(const fp_git_index *a, const fp_git_index *b);
