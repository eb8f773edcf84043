/* What follows a step's failure. These change the task in memory. */
#pragma once

#include "tasks/task.h"

/* Asks the critic, and acts on that or on the fallback. The step's record has the diagnosis. */
void fp_task_weigh_failure(fp_task *task);

/* Waits for a person to choose. `assessment` may be NULL. */
void fp_task_ask_for_review(fp_task *task, json_t *assessment);

/* Carries out one of fp_task_actions but "review", whatever the limits on retries and replans. */
void fp_task_act(fp_task *task, const char *action, const char *hint);
