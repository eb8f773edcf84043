/* The two models of a task: one writes its plan, and one assesses its failures. */
#pragma once

#include "tasks/task.h"

/* Adds `planner` and `critic` to a brief, as far as the call names them. */
int fp_advice_configure(const fp_call *call, json_t *brief, fp_error *err);

/* The steps that are still to run, as fp_plan_read gives them. `hint` is a person's, or NULL. */
json_t *fp_advice_plan(fp_task *task, const char *hint, fp_error *err);

/* {action, reason} for the failed step in hand. NULL if there is no critic, or it makes no sense.
 */
json_t *fp_advice_assess(fp_task *task, fp_error *err);
