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

typedef struct {
    int64_t total, resumed; /* of its attempts */
    int64_t records;        /* that stand, whatever they are of */
} fp_run_counts;

/* Readies its folder as a run would, and makes no attempt. */
int fp_rollout_survey(const fp_rollout *rollout, fp_run_counts *counts, fp_error *err);

/* Adds the summary to `result`, with how many attempts were `made` and how many `resumed`. */
int fp_rollout_run(const fp_rollout *rollout, json_t *result, fp_error *err);
