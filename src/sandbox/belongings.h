/*
 * A folder of the state for what belongs to a sandbox but is none of its files, such as job logs.
 * It goes when the sandbox does.
 */
#pragma once

#include <stdbool.h>

#include "base/id.h"

/* -1 with errno set on failure. An empty id names the folder for sandboxes that were not kept. */
int fp_belongings_open(const fp_id *sandbox, bool create);

void fp_belongings_remove(const fp_id *sandbox);

/* Removes those that a crash left without their sandbox. */
void fp_belongings_sweep(void);
