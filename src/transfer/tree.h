/* Copies a file, a link or a folder over a link, in flat memory. Either end may be the host. */
#pragma once

#include <sys/types.h>

#include "transfer/link.h"

enum {
    FP_DEEPEST_TREE = 200,
    FP_MOST_SKIPS_NAMED = 100,
};

/* Kept current during a copy. */
typedef struct {
    int64_t files, bytes;
    int64_t skipped;  /* FIFOs, sockets and devices */
    GPtrArray *named; /* takes the paths of the first of those; may be NULL */
} fp_tally;

void fp_tally_skip(fp_tally *tally, const char *path);

/* Follows no link inside the tree, and one at `path` only with `follow`. */
int fp_tree_send(fp_link *link, const char *path, bool follow, fp_tally *tally, fp_error *err);

/* What `source` is called once copied into a folder: "." if only its entries are. */
char *fp_tree_name(const char *source);

typedef struct {
    const char *path; /* as for `cp`: an existing folder takes the tree under `name` */
    const char *name;
    mode_t umask;
    int64_t max_bytes; /* 0 for any; an entry counts as a block */
    /* Whether to write an entry, with all in it. The top is asked for first. May be NULL. */
    bool (*admits)(void *context, const char *path, mode_t mode);
    void *context;
} fp_destination;

/*
 * Whatever the other end says, this writes only the top entry and what lies beneath it, follows no
 * link there, and makes only plain files, folders and links. Each file arrives whole or not at all.
 */
int fp_tree_receive(fp_link *link, const fp_destination *destination, fp_tally *tally,
                    fp_error *err);

/* Writes content to an empty file. */
int fp_content_receive(fp_link *link, int file, const char *path, fp_error *err);

/* A name for something that is being written beside its place. */
typedef struct {
    char text[32];
} fp_spare_name;

#define FP_SPARE_PREFIX ".forkpen-"
fp_spare_name fp_spare_name_new(void);
