/* New content for a file. It is written beside the file, which changes only once that is whole. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"
#include "transfer/protocol.h"

typedef struct {
    const char *path;
    char *target; /* where `path` leads */
    bool exists;
    struct stat old;
    char *spare; /* the name of `file`, until it is in place */
    int file;
    bool is_beside;
    GPtrArray *made; /* the folders that were missing */
} fp_draft;

/* Follows links, also to a file that is not there yet. Borrows `path`. */
fp_draft *fp_draft_new(const char *path, fp_error *err);

/* Takes turns with the other file tools in the folder of `path`. Close the result to let go. */
int fp_take_turn(const char *path);

/* Returns the file's new size. */
int64_t fp_draft_commit(fp_draft *draft, const fp_write_request *how, fp_error *err);

/* Unless it was committed, this leaves no trace of it. */
void fp_draft_free(fp_draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_draft, fp_draft_free)
