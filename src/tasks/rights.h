/* A task's steps run as its sandbox's agent, and under all that bound whoever started it. */
#pragma once

#include "drive/actor.h"
#include "tasks/task.h"

/* What has to be remembered of the caller. */
json_t *fp_giver_describe(const fp_caller *caller);

/*
 * Asked anew for each step: it is denied once the giver's token is no longer in force. It borrows
 * from the task. Its `tools` are filled in only for `a_model`.
 */
fp_actor *fp_task_actor(const fp_task *task, bool a_model, fp_error *err);
