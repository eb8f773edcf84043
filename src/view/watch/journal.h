/* What the host did to a tree during one period, in bounded memory. Paths are relative. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    GHashTable *paths; /* NULL while it is empty, and once it has overflowed */
    size_t bytes;
    bool overflowed;
} fp_path_record;

typedef struct {
    fp_path_record changed;
    fp_path_record revealed; /* hidden at some time, but perhaps no longer */
    int64_t began;           /* on the real-time clock */
    int64_t doubt_from;      /* the lowest ctime that a change in the period can leave */
    bool root_replaced;
} fp_journal;

void fp_journal_clear(fp_journal *journal);

/* `whole`: the entry came or went, and so did all below it. */
void fp_path_record_add(fp_path_record *record, const char *path, bool whole);
void fp_path_record_give_up(fp_path_record *record);
bool fp_path_record_covers(const fp_path_record *record, const char *path);

/* Whether `path` under `root` may have changed: by the record, or by its times if that overflowed.
 */
bool fp_journal_touched(const fp_journal *journal, const char *root, const char *path);

/* Whether `path` may have changed since that time, to judge by ctimes alone. */
bool fp_times_raise_doubt(const char *root, const char *path, int64_t since);
