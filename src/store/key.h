/*
 * A key names an entry of either tree by its path inside a layer: "project/src/main.c" or
 * "git/HEAD". A folder's key sorts before those of its entries.
 */
#pragma once

#include "store/layer.h"

enum {
    FP_LONGEST_KEY = 4000 /* leaves room for a layer's id within PATH_MAX */
};

fp_tree fp_key_tree(const char *key);

/* The part after the tree's name; "" for a root. */
const char *fp_key_path(const char *key);

const char *fp_key_name(const char *key);
char *fp_key_join(const char *folder, const char *name);

/* NULL for a root. */
char *fp_key_parent(const char *key);

/* The path as users know it: relative to the project, with the git tree as `.git`. */
char *fp_key_shown(const char *key);

/* The key of a canonical host path, or NULL if it lies in neither tree. */
char *fp_key_of(const fp_stack *stack, const char *host_path);
char *fp_key_host_path(const fp_stack *stack, const char *key);

/* A path as the most forgiving file system reads it: `.GIT.` becomes `.git`. */
char *fp_fold_path(const char *path);

/* Whether it is, or lies in, the git tree or anything that may be taken for `.git`. */
bool fp_key_in_git(const char *key);

/* A loose object or a pack. Git names these after their content. */
bool fp_key_is_git_object(const char *key);

bool fp_key_is_git_index(const char *key);
