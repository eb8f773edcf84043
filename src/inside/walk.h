/* The entries under a path, each folder's sorted by bytes, judged by git's ignore rules. */
#pragma once

#include <stdbool.h>

#include "transfer/link.h"

typedef struct fp_finder fp_finder;

/* Reads a LIST or SEARCH request. `pattern` points into it. */
fp_finder *fp_finder_new(const fp_frame *frame, fp_find_request *request, const char **pattern,
                         fp_error *err);
void fp_finder_free(fp_finder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_finder, fp_finder_free)

typedef struct {
    const char *path; /* relative to the project if it lies there; valid until the next */
    unsigned char type;
    bool ignored; /* such a folder is not entered */
} fp_found;

/* The next entry that the globs let through. No link is followed below the start. */
bool fp_finder_next(fp_finder *finder, fp_found *found);

void fp_finder_note_unreadable(fp_finder *finder, const char *path);

/* Sends DONE. */
int fp_finder_finish(const fp_finder *finder, fp_link *link, bool more, fp_error *err);
