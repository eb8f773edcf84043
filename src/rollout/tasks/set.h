/* The tasks of a file or a folder. Only an index stays in memory; a task is read when it is due. */
#pragma once

#include "rollout/lines.h"
#include "rollout/tasks/task.h"

typedef struct {
    char *id;
    int64_t position; /* among all tasks, malformed ones too, from 0 */
    int64_t offset;   /* of its line */
    char *folder;     /* or of a Harbor task */
    uint64_t mark;    /* see fp_task_mark */
    guint index;      /* in `entries` */
} fp_task_entry;

typedef struct {
    GPtrArray *entries;
    GHashTable *by_id;
    int64_t malformed;
    fp_error first_fault;
    fp_lines lines;
    GMutex lock; /* for that */
} fp_task_set;

/* Hears "PLACE: CAUSE" of each task that is left out. */
typedef void fp_task_complaint(const void *context, const char *message);

/* JSON Lines, a Harbor task, or a folder of those. Fails if none is sound. `complain` may be NULL.
 */
fp_task_set *fp_task_set_open(const char *path, fp_task_complaint *complain, const void *context,
                              fp_error *err);
void fp_task_set_free(fp_task_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_task_set, fp_task_set_free)

/* Enough of a task's `sha256`, which may be NULL, to notice a change. */
uint64_t fp_task_mark(const char *sha256);

/* With a `sha256`, a task that is no longer the same is a conflict. */
const fp_task_entry *fp_task_set_find(const fp_task_set *set, const char *id, const char *sha256,
                                      fp_error *err);

/* Safe on any thread. */
json_t *fp_task_set_load(fp_task_set *set, const fp_task_entry *entry, fp_error *err);
