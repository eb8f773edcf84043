/* Whether git tracks a file, by the index of the nearest repository above it in the tree. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    GHashTable *indexes;   /* read since the last release, by the folder they were looked for in */
    GHashTable *witnesses; /* the stamp of each index file that an answer rests on */
} fp_tracker;

void fp_tracker_init(fp_tracker *tracker);
void fp_tracker_clear(fp_tracker *tracker);

/* `path` is relative to `root`. Doubt is false. */
bool fp_tracker_tracks(fp_tracker *tracker, const char *root, const char *path);

/* Frees the indexes, which can be large, until the next question. */
void fp_tracker_release(fp_tracker *tracker);

/* Whether the answers given since fp_tracker_forget still hold. */
bool fp_tracker_is_current(const fp_tracker *tracker);
void fp_tracker_forget(fp_tracker *tracker);
