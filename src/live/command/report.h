/* How a command ended and what it changed, as members of a result. */
#pragma once

#include "live/command/command.h"
#include "live/steps.h"

void fp_report_outcome(json_t *result, const fp_outcome *outcome);
void fp_report_step(json_t *result, const fp_step_result *step);
