/* What the tools for steps and for snapshots share. */
#pragma once

#include "core/tool.h"
#include "live/branch.h"

/* The call's sandbox, held and settled. */
fp_sandbox *fp_call_hold_settled(fp_call *call, fp_error *err);

/* Gives the result `sandbox`, `step`, `ended_processes`, `notes`, and what that step changed. */
int fp_report_move(fp_call *call, const fp_sandbox *held, const fp_move_result *move,
                   fp_error *err);
