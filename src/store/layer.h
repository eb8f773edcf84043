/*
 * A layer is what one step wrote: a folder `layers/ID` that holds an overlay upper folder for each
 * tree. A sandbox's files are a stack of sealed layers over the host's. Sealed layers never change.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/id.h"

typedef enum {
    FP_TREE_PROJECT, /* `project/` */
    FP_TREE_GIT,     /* `git/`: the repository of a linked worktree; usually absent */
    FP_TREE_COUNT,
} fp_tree;

static inline const char *fp_tree_folder(fp_tree tree)
{
    return tree == FP_TREE_PROJECT ? "project" : "git";
}

typedef struct {
    const char *roots[FP_TREE_COUNT]; /* on the host; NULL where there is none */
    const fp_id *layers;              /* oldest first */
    size_t layer_count;
} fp_stack;

/* A stack's newest layer, which is empty if it has none. */
static inline fp_id fp_stack_top(const fp_stack *stack)
{
    return stack->layer_count ? stack->layers[stack->layer_count - 1] : (fp_id){ 0 };
}

struct fp_change;

/* What the watcher knows about one host tree during the step. Paths are relative to its root. */
typedef struct {
    bool (*touched)(void *context, const char *path); /* since the step began; doubt is true */
    bool (*hidden)(void *context, const char *path);
    void *context;
    /* If set, called once the host's versions are kept, so that `touched` also covers the seal. */
    void (*catch_up)(void *context);
    int index_fd; /* for the project: from fp_stack_open_index as the step began, or else 0 */
    /* For a layer that a mirror made, and so only after its step: when that began. Else zero. */
    struct timespec mirrored_since;
    /*
     * For such a layer: whether a first change may be left out, which means that the mount's copy
     * will be kept in step with the host. `is_needless` is the seal's own opinion.
     */
    bool (*takes_over)(void *context, const struct fp_change *change, bool is_needless);
} fp_host_knowledge;

/*
 * Opens the host's git index, to close after the seal; -1 if there is none. Git replaces that file
 * and never rewrites it, so this shows what the step began with, however often `git status` ran.
 */
int fp_stack_open_index(const fp_stack *stack);

typedef struct {
    char status; /* 'A', 'M' or 'D' */
    char *path;  /* relative to the project; the git tree appears as `.git` */
} fp_changed_path;

/*
 * Seals `layer`, which was mounted over `below` and has no process left: records what it changed
 * and keeps the host's version of each path that it is the first to change. `*changed` gets the
 * files and links that differ from before the step, as fp_changed_path sorted by path, and frees
 * them with itself. Returns 1 if anything in the trees changed, 0 if not, and -1 on failure.
 */
int fp_layer_seal(const fp_id *layer, const fp_stack *below,
                  const fp_host_knowledge host[FP_TREE_COUNT], GArray **changed, fp_error *err);

/* Makes sealed layers survive a power cut. For many files it syncs the whole file system. */
int fp_layers_sync(const fp_id *layers, size_t count, fp_error *err);

/* Fails as corrupt if a power cut may have torn the layer: it was not synced before this boot. */
int fp_layer_check(const fp_id *layer, fp_error *err);
