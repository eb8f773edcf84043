#pragma once

#include "core/tool.h"

/* clang-format off */
#define FP_TASK_WAIT_ARG \
    { "wait_s", FP_DURATION, "Wait up to this long for it to end or to ask", .for_tenants = true }
/* clang-format on */

/* Waits as the call asks, and makes the task and its steps the call's result. */
int fp_report_task(fp_call *call, const char *id, fp_error *err);
