#pragma once

#include "core/tool.h"

/* Runs `true` in an empty sandbox, to show that one can start here. */
int fp_sandbox_trial(const fp_caller *caller, fp_error *err);
