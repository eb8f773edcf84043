/*
 * Makes a set of files and folders survive a power cut. A few are synced one by one, so that nobody
 * waits for what other programs have written. For many, one sync of the file system is faster.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    FP_BARRIER_CAPACITY = 256
};

typedef struct {
    size_t most; /* to sync one by one; at most the capacity */
    struct {
        int fd;
        dev_t device;
        ino_t inode;
    } entries[FP_BARRIER_CAPACITY];
    size_t count;
    bool too_many; /* or one could not be opened */
} fp_barrier;

void fp_barrier_clear(fp_barrier *set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_barrier, fp_barrier_clear)

/* Borrows `fd`, which is not O_PATH. */
void fp_barrier_add(fp_barrier *set, int fd);
void fp_barrier_add_folder(fp_barrier *set, int dir, const char *path);
void fp_barrier_add_tree(fp_barrier *set, int dir, const char *name);

/* `roots` stand for the file systems that it lies on; -1 is skipped. Returns -1 with errno set. */
int fp_barrier_wait(const fp_barrier *set, const int *roots, size_t count);
