#pragma once

#include "isolate/plan.h"

/* Moves the spawner into a read-only root that follows the plan. Each sandbox starts as a copy. */
void fp_root_build(const fp_plan *plan);
