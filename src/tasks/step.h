/* Takes the step in hand to its next state. It changes the task, which is then to be saved. */
#pragma once

#include "tasks/task.h"

int fp_task_advance_step(fp_task *task, fp_error *err);

void fp_task_ask_for_password(fp_task *task);

/* Blocks while the task's request for approval is pending. */
void fp_task_await_permission(fp_task *task);
