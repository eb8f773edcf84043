/*
 * Finds the files that have no name and live only because a process holds them open. Like a tree
 * walk it works in slices of time, as a sandbox chooses how many descriptors there are.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t memory; /* memfds */
    int64_t disk;   /* deleted files */
    GHashTable *inodes;
} fp_held_files;

typedef struct fp_held_search fp_held_search;

/*
 * Over `processes`, of fp_process. Files on the device `shm` are left out, and so are deleted ones
 * not changed since `since_ns` after the epoch: those are the host's.
 */
fp_held_search *fp_held_search_new(int proc, GArray *processes, dev_t shm, gint64 since_ns);
void fp_held_search_free(fp_held_search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_held_search, fp_held_search_free)

/* Goes on until the monotonic `deadline`. True once every process has been searched. */
bool fp_held_search_advance(fp_held_search *search, gint64 deadline);

/* So far. It belongs to the search. */
const fp_held_files *fp_held_search_found(const fp_held_search *search);
