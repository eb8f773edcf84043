/* Tasks, their steps and their events in the database. What may hold a secret is encrypted. */
#pragma once

#include "tasks/task.h"

/* For each tenant, and for the administrator's side. */
enum {
    FP_MOST_UNFINISHED_TASKS = 100,
    FP_MOST_TASKS_KEPT = 1000,
};

/* The first save. The oldest that have ended make room. `tenant` is the sandbox's, or NULL. */
int fp_task_insert(fp_task *task, const char *tenant, const char *title, fp_error *err);

/* All or nothing. It is not_found once its sandbox has been removed. */
int fp_task_save(fp_task *task, fp_error *err);

/* Fills a task that was just claimed, with the step that it stopped at. */
int fp_task_load(fp_task *task, fp_error *err);

/* After a save: takes up the first step that has not ended, if there is one. */
int fp_task_load_step(fp_task *task, fp_error *err);

int fp_task_delete(const char *id, fp_error *err);

/* The ids of those that need a thread. */
GStrv fp_tasks_under_way(fp_error *err);

/* The rest read what was saved, and need no claim. */
int fp_task_find_sandbox(const char *id, fp_id *sandbox, fp_error *err);
json_t *fp_task_describe(const char *id, fp_error *err);

/*
 * The records of its steps, in the order that they run; or of those named `only`. One has its
 * result unless the later ones add up to more than `most_bytes`.
 */
json_t *fp_task_steps(const char *id, const char *only, int64_t most_bytes, fp_error *err);

/* The answer that the step of this name got; an empty one if it got none. */
json_t *fp_task_answer_to(const char *id, const char *step, fp_error *err);

/* Newest first. `tenant` and `sandbox` may be NULL for all. */
json_t *fp_tasks_list(const char *tenant, const char *sandbox, int64_t offset, int64_t limit,
                      fp_error *err);

/* The events after this one, until they add up to `most_bytes`. */
json_t *fp_task_events(const char *id, int64_t after, size_t most_bytes, fp_error *err);
