/* Makes all of a run's attempts that are not yet in its folder, several at once. */
#pragma once

#include "rollout/attempt.h"
#include "rollout/output/folder.h"
#include "rollout/tasks/set.h"

typedef struct {
    const fp_caller *caller; /* hears how it goes */
    fp_attempt_plan plan;
    fp_task_set *tasks;
    const fp_task_entry *only; /* or NULL for all */
    int64_t attempts;          /* at each */
    int64_t shard, shards;     /* the first from 0 */
    int64_t jobs;
    fp_run_folder *folder;
    json_t *settings;
} fp_rollout;

/* Adds the summary to `result`, with how many attempts were `made` and how many `resumed`. */
int fp_rollout_run(const fp_rollout *rollout, json_t *result, fp_error *err);
