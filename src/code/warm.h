/* When one run of Python may be forked from a warm interpreter; see isolate/warm.h. */
#pragma once

#include "sandbox/settings.h"

/*
 * Sets `settings->warm` if it may. The sandbox is new, runs only this, and is not kept.
 * drivers/warm.py checks the rest from inside, and starts cold if anything differs.
 */
void fp_warm_python_choose(fp_settings *settings, const char *code);
