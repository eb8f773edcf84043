/*
 * The index behind a watch: a node for each folder, and for each other entry that the shim covers
 * or may come to cover. nodes.c keeps the shim in step with the nodes, scan.c keeps the nodes in
 * step with the host, and tree.c decides what to scan. The watch's lock guards all of it.
 */
#pragma once

#include "view/secrets.h"
#include "view/stamp.h"
#include "view/watch.h"
#include "view/watch/journal.h"
#include "view/watch/shim.h"
#include "view/watch/tracked.h"

typedef enum {
    FP_COVER_NONE,
    FP_COVER_HIDDEN,  /* a whiteout */
    FP_COVER_GUARD,   /* a whiteout for a secret that is absent, but may appear mid-command */
    FP_COVER_CLEANED, /* git's settings without their credentials */
    FP_COVER_COPY,    /* a stand-in that the sandbox's user owns */
} fp_cover;

typedef struct fp_node {
    struct fp_node *parent;
    GHashTable *children; /* by name; NULL until there is one */
    fp_cover cover;
    fp_stamp stamp;
    uid_t uid;
    gid_t gid;
    int watch; /* inotify's descriptor, or 0 */
    unsigned scan_count;
    unsigned seen_in_scan; /* its parent's `scan_count` then */
    unsigned children_in_shim;
    uint64_t bytes; /* counted in the tree's `copied_bytes` */
    bool is_folder; /* one that is looked into; a hidden folder is a leaf */
    bool in_shim;
    bool has_whiteout;
    bool is_mount;
    bool in_mount; /* a mount or below one: the overlay sees nothing of the host's here */
    bool is_foreign;
    bool is_writable;
    char name[];
} fp_node;

typedef struct {
    char *root_path;
    bool is_git_dir;
    bool copy_all;
    bool privileged;
    uid_t mapped_uid;
    gid_t mapped_gid;
    fp_secret_rules *rules;
    fp_tracker tracker;
    fp_shim shim;
    GQueue journals; /* of the open periods, oldest first */

    fp_node *root;
    int root_fd; /* open only during an update, so that the file system can be unmounted */
    /* Sets of nodes. */
    GHashTable *if_untracked; /* hidden or not as git's index says */
    GHashTable *lingering;    /* guards to drop when no command runs */
    GHashTable *to_copy;
    GHashTable *to_mirror;
    uint64_t copied_bytes;
    uint64_t generation;   /* grows with whatever may have changed the tree */
    int64_t newest_change; /* the highest ctime seen */

    int events_fd;       /* inotify */
    int mounts_fd;       /* signals a change to the mount table */
    char *mounts;        /* those that lie in the tree */
    GHashTable *folders; /* by `watch` */
    bool is_blind;       /* events cannot be relied on, so each start walks the tree */
    bool needs_walk;
    bool has_failed;
    fp_error failure;
    fp_error later_failure; /* written, never read */
} fp_tree_index;

/* tree.c */

int fp_tree_init(fp_tree_index *tree, const fp_watch_request *request, fp_error *err);
void fp_tree_clear(fp_tree_index *tree);

/* Takes in the events so far, and hides what they brought. A failure waits for the next start. */
void fp_tree_catch_up(fp_tree_index *tree);

/* Makes the whole shim current, copies too. */
int fp_tree_prepare(fp_tree_index *tree, fp_error *err);

/* Drops what was kept only for commands that were running. */
void fp_tree_tidy(fp_tree_index *tree);

/* Has events in the open folder `fd` reported for `folder`. */
void fp_tree_listen(fp_tree_index *tree, fp_node *folder, int fd);

/* Keeps the first failure of an update, which goes on so as to hide all that it can. */
fp_error *fp_tree_failure(fp_tree_index *tree);

/* scan.c */

/* Brings one entry's node up to date; "" is the root. `deep`: and all below it, changed or not. */
void fp_scan(fp_tree_index *tree, const char *path, bool deep);

/* nodes.c */

fp_node *fp_node_new(fp_node *parent, const char *name);
fp_node *fp_node_child(const fp_node *folder, const char *name);
char *fp_node_path(const fp_node *node);

/* The deepest node on the way to `path`; `*rest` is what of the path is left, "" if nothing. */
fp_node *fp_node_nearest(fp_node *root, const char *path, const char **rest);

static inline bool fp_node_is_hidden(const fp_node *node)
{
    return node->cover == FP_COVER_HIDDEN || node->cover == FP_COVER_CLEANED;
}

/* For any cover but FP_COVER_CLEANED. A file's copy is made later, by fp_nodes_copy. */
void fp_node_cover(fp_tree_index *tree, fp_node *node, fp_cover cover);
void fp_node_cover_with_text(fp_tree_index *tree, fp_node *node, const GString *text,
                             const struct stat *like);

/* Forgets what a folder held. Its folder in the shim stays until the node gets its next cover. */
void fp_node_make_leaf(fp_tree_index *tree, fp_node *node);
void fp_node_remove(fp_tree_index *tree, fp_node *node);
void fp_node_free(fp_tree_index *tree, fp_node *node);

void fp_nodes_copy(fp_tree_index *tree);
void fp_nodes_mirror(fp_tree_index *tree);
