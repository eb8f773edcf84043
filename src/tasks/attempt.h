/* One call of the step in hand, through the gate. Its output becomes events as it comes. */
#pragma once

#include "tasks/task.h"

typedef enum {
    FP_ATTEMPT_PLAIN,
    FP_ATTEMPT_WITH_SUDO,
    FP_ATTEMPT_GATE_ONLY, /* learn whether it is allowed, and do not start it */
} fp_attempt_kind;

/*
 * Returns the call's envelope; NULL with `approval_required` if a gate-only call was allowed. The
 * step is saved as running, with its event, just before a command starts.
 */
json_t *fp_task_attempt(fp_task *task, fp_attempt_kind kind, fp_error *err);
