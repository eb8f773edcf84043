/*
 * An image's layer is the overlay folder `images/ID/root` in the state folder. It never changes,
 * and is shared by all the images that have its *key*: the digest of the tar that it came from, or
 * of what a build made it from. Safe on any thread.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/id.h"
#include "images/blob.h"

#define FP_IMAGES_FOLDER "images"
#define FP_IMAGE_LAYER_ROOT "root"

/* Of fp_id, oldest first. It keeps its layers from being removed. */
typedef GArray fp_image_layers;
fp_image_layers *fp_image_layers_new(void);
void fp_image_layers_add(fp_image_layers *layers, const fp_id *layer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_image_layers, g_array_unref)

typedef struct {
    const char *key;
    bool anew; /* whether or not there is one already */
    /* Makes FP_IMAGE_LAYER_ROOT in `folder`, with the sandbox's user as the owner of everything. */
    int (*make)(void *context, int folder, fp_error *err);
    void *context;
    const fp_image_watcher *watcher; /* may give up while another thread makes the same layer */
} fp_image_layer_order;

/* Adds the layer with a key, making it if need be. Returns 1 if it was made, 0 if found, or -1. */
int fp_image_layers_obtain(fp_image_layers *layers, const fp_image_layer_order *order,
                           fp_error *err);

/* For `make`: an empty root to fill, and then to hand over. -1 with errno set. */
int fp_image_layer_begin(int folder);
int fp_image_layer_give_to_sandbox(int root);

/* The folders to mount, newest first and relative to the state folder. */
GStrv fp_image_layers_folders(const fp_image_layers *layers);

/*
 * Where a clean, absolute path leads once the image's links are followed, as far as it exists.
 * `*mode` is 0 if nothing is there. NULL if the links form a loop.
 */
char *fp_image_layers_resolve(const fp_image_layers *layers, const char *path, mode_t *mode);

/* The same for many paths, on one thread. It borrows `layers`, which may grow meanwhile. */
typedef struct fp_image_tree fp_image_tree;
fp_image_tree *fp_image_tree_new(const fp_image_layers *layers);
void fp_image_tree_free(fp_image_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_image_tree, fp_image_tree_free)
char *fp_image_tree_resolve(fp_image_tree *tree, const char *path, mode_t *mode);

/* The home folder that its /etc/passwd gives USER[:GROUP], by name or number; else /root. */
char *fp_image_layers_home(const fp_image_layers *layers, const char *user);

/* Removes the folders of layers that the database does not list, and that are not being made. */
void fp_image_layers_sweep(void);
