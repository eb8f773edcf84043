/* Each task that can go on has a thread. One that waits for an input or a review has none. */
#pragma once

#include "tasks/task.h"

/* Takes over a task that is saved, and runs it until it ends or needs a person. */
int fp_task_launch(fp_task *task, fp_error *err);

/* Sets the steps that the next save adds. */
void fp_task_adopt_plan(fp_task *task, json_t *steps);

/* Gives a thread to each that lacks one: as the server starts, and when a sandbox has arrived. */
void fp_tasks_resume(void);
