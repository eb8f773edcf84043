/* A policy's caps on how long a call runs and how much it returns. */
#pragma once

#include "core/target.h"

/* The smaller of two limits, of which zero is none. */
double fp_tighter(double one, double other);

/* Before the tool runs: sets the call's caps, and holds its arguments to them. */
int fp_caps_impose(fp_call *call, const fp_target *target, fp_error *err);

/* After it has. */
int fp_caps_check_result(const fp_call *call, fp_error *err);
