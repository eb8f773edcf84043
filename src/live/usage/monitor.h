#pragma once

#include "live/live.h"

/*
 * Watches the processes that no call is waiting for: enforces the limits, and unmounts the sandbox
 * when the last has ended. Call with the sandbox held.
 */
int fp_monitor_start(fp_live *live, fp_error *err);
