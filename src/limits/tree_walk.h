/*
 * Adds up the disk that a hostile tree takes, a slice of time at a time, so that its size never
 * delays the other checks. While the tree changes the sum is an estimate.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The least that an entry is charged: empty files use up inodes. */
#define FP_ENTRY_BYTES 4096

typedef struct fp_tree_walk fp_tree_walk;

fp_tree_walk *fp_tree_walk_new(int dir);
void fp_tree_walk_free(fp_tree_walk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_tree_walk, fp_tree_walk_free)

/* Goes on until the monotonic `deadline`. True once the whole tree is counted. */
bool fp_tree_walk_advance(fp_tree_walk *walk, gint64 deadline);

/* So far. Holes are free, and hard links count once. */
int64_t fp_tree_walk_bytes(const fp_tree_walk *walk);
