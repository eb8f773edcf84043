/* What a person does to a task. The gate has checked that the caller may. */
#pragma once

#include "tasks/task.h"

/* Acts on the arguments of `task_answer`, and returns once the answer is saved. */
int fp_task_answer(fp_call *call, fp_error *err);

/* Returns once it has ended. One that had ended is left as it is. */
int fp_task_cancel(const char *id, const fp_caller *caller, fp_error *err);
