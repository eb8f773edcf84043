/* After a power cut, gives up the layers that had not reached the disk. */
#pragma once

#include "base/error.h"

/*
 * Marks the steps that need them as lost. A sandbox whose latest step is one goes back to the last
 * that is whole, as a step, and is left stopped with a `failure` that says so. Call before any
 * sandbox runs.
 */
int fp_history_recover(fp_error *err);
