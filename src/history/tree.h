/*
 * The tree of layers. A row of `layers` has:
 *   parent    the layer that it lies on
 *   depth     how many steps' layers it and those below it are
 *   import    the layer at the bottom, if that is a frozen project
 *   shortcut  a squashed layer that shows what this one does, and has a parent further down
 *   weight    how many entries it holds, once the squasher has counted them
 *   synced    whether it survives a power cut, as all below it then do
 * A state is known by its head, the layer on top, which is empty if there is none.
 */
#pragma once

#include "base/error.h"
#include "base/id.h"

/*
 * The layers to mount for the head that is ?1, newest first: `id`, which stands for the layer
 * `original`. The head is never replaced, so a state keeps its identity while it is squashed.
 */
#define FP_CHAIN                                                                  \
    "WITH RECURSIVE chain(id, original, parent, weight, import) AS ("             \
    "SELECT id, id, parent, weight, import FROM layers WHERE id = ?1 UNION ALL "  \
    "SELECT used.id, below.id, used.parent, used.weight, used.import FROM chain " \
    "JOIN layers below ON below.id = chain.parent "                               \
    "JOIN layers used ON used.id = ifnull(below.shortcut, below.id)) "

/* Returns its depth, or -1. */
int fp_tree_add(const fp_id *layer, const fp_id *parent, bool is_import, fp_error *err);

/*
 * The fp_id of a state's layers, oldest first, pinned until the array is freed. Call it before the
 * query that gave the head has ended, or with the head pinned.
 */
GArray *fp_tree_chain(const fp_id *head, fp_error *err);

/* Puts a sealed layer on pinned ones. It lasts while the result does, unless a step refers to it.
 */
GArray *fp_tree_extend(const GArray *layers, const fp_id *layer, fp_error *err);

/* The head of such an array. */
fp_id fp_tree_head(const GArray *layers);

/* Deletes the layers that nothing refers to or pins. */
void fp_tree_collect(void);

/* Deletes the folders that have no row. */
void fp_tree_sweep(void);
