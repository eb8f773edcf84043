/* Git repositories in a stack's trees, read as plain files: git never runs on them. */
#pragma once

#include "git/index.h"
#include "store/stack.h"

enum {
    FP_LARGEST_SETTINGS = 1 << 20,
    FP_LARGEST_GIT_FILE = 256 << 20,
};

/* The key of the folder with a work tree's HEAD and index, or NULL if there is none in reach. */
char *fp_repository_git_dir(const fp_files *files, fp_side side, const char *work_tree);

/* The key of a file that all work trees of that repository share, such as "config". */
char *fp_repository_shared(const fp_files *files, const char *git_dir, const char *name);

/* The work tree that an index describes: beside `.git`, named by a submodule, or the project. */
char *fp_repository_work_tree(const fp_files *files, const char *git_dir);

bool fp_repository_is_settings_name(const char *name);

/* The entries of a settings file; NULL if it is missing or is none. */
GArray *fp_repository_settings(const fp_files *files, fp_side side, const char *key);

/* The index of `git_dir`, or NULL if it cannot be read. */
fp_git_index *fp_repository_index(const fp_files *files, fp_side side, const char *git_dir);

/* The same from a version of its text, which is NULL if there is no index file. */
fp_git_index *fp_repository_index_of(const fp_files *files, const char *git_dir,
                                     const GString *text);

/* Whether the index of the nearest repository on the host is known to list `key`. */
bool fp_repository_host_tracks(const fp_files *files, const char *key);

/* Whether two open versions of the index at `key` stage the same content. */
bool fp_repository_indexes_equal(const fp_files *files, const char *key, int a, int b);
