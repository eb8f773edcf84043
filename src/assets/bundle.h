/*
 * A small tree of files in memory: a skill with its scripts, or an app's assets. However it was
 * filled, no path and no link in it leads outside it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/id.h"

enum {
    FP_BUNDLE_MAX_BYTES = 32 << 20,
    FP_BUNDLE_MAX_ENTRIES = 5000,
};

typedef struct {
    char *path;
    mode_t mode;    /* a folder, a link, or a file with 0644 or 0755 */
    GString *data;  /* a link's target; empty for a folder */
    bool is_stored; /* the shelf has it like this */
} fp_bundle_entry;

typedef struct {
    GTree *entries; /* by path, so a folder comes before what it holds */
    int64_t bytes;
} fp_bundle;

#define fp_bundle_foreach(bundle, entry)                          \
    for (GTreeNode *node_ = g_tree_node_first((bundle)->entries); \
         node_ && ((entry) = g_tree_node_value(node_)); node_ = g_tree_node_next(node_))

fp_bundle *fp_bundle_new(void);
void fp_bundle_free(fp_bundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_bundle, fp_bundle_free)

/* Adds or replaces an entry, with the folders above it. Takes over `data`; NULL is empty. */
int fp_bundle_put(fp_bundle *bundle, const char *path, mode_t mode, GString *data, fp_error *err);

/* Fails if so many more bytes would take it over its cap. */
int fp_bundle_check_room(const fp_bundle *bundle, int64_t more, fp_error *err);

/* With all that it holds. Returns whether it was there. */
bool fp_bundle_remove(fp_bundle *bundle, const char *path);

fp_bundle_entry *fp_bundle_find(const fp_bundle *bundle, const char *path);

/* A regular file's content, or NULL. */
const GString *fp_bundle_file(const fp_bundle *bundle, const char *path);

/* Changes with any path, mode or content. */
fp_id fp_bundle_digest(const fp_bundle *bundle);

/* Into an empty folder. */
int fp_bundle_write(const fp_bundle *bundle, int dir, fp_error *err);
