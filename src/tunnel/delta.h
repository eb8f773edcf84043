/*
 * A delta is how files travel to and from a place: all of them as it starts, and after each step
 * those that changed. It is framed as transfer/protocol.h has it.
 *
 *   delta    for each tree in turn a folder; after a scan, DONE with fp_delta_end
 *   folder   ENTRY, the entries, END
 *   file     ENTRY, any number of DATA and HOLE, END
 *
 * A link, and an entry that was removed, are an ENTRY alone.
 */
#pragma once

#include <sys/stat.h>

#include "transfer/link.h"

/* The name, and a link's target or "". */
typedef struct {
    int64_t mode; /* 0 if it was removed */
    int64_t modified_s, modified_ns;
    int64_t is_new; /* a folder that holds nothing but what follows */
} fp_delta_entry;

/* The first path that had to be left out, or "". */
typedef struct {
    int64_t changed;
} fp_delta_end;

/* `st` is NULL for an entry that was removed. */
int fp_delta_send_entry(fp_link *link, const char *name, const struct stat *st, const char *target,
                        bool is_new, fp_error *err);

/* The entry and content of a file. One that is being written is sent no longer than it was. */
int fp_delta_send_file(fp_link *link, const char *name, int file, const struct stat *st,
                       fp_error *err);

/* Moves to the next data at or after `*start`. Returns its length within `size`; 0 for none. */
off_t fp_next_extent(int file, off_t *start, off_t size);

typedef struct {
    fp_link *link;
    int64_t room; /* in bytes; an entry takes a block */
    /* Each may be NULL, and returns -1 with errno set. Without the first, nothing may be removed.
     */
    int (*mark_removed)(int folder, const char *name);
    int (*mark_new)(int folder);
    int (*give)(int folder, const char *name);
    int64_t spare; /* beyond `room`, for removals and the folders that lead to them */
} fp_delta_receiver;

/*
 * Fills the empty folder `root` with the next tree. Whatever arrives, it makes only files, folders
 * and links beneath it, follows no link, and drops set-id bits.
 */
int fp_delta_receive(fp_delta_receiver *receiver, int root, fp_error *err);
