/*
 * A folder of the state for what belongs to a sandbox but is none of its files, such as job logs.
 * It goes when the sandbox does.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/id.h"

/* -1 with errno set on failure. An empty id names the folder for sandboxes that were not kept. */
int fp_belongings_open(const fp_id *sandbox, bool create);

/* One small file of them. Writing needs the sandbox held. Failure is NULL or -1, with errno set. */
GString *fp_belongings_read(const fp_id *sandbox, const char *name, size_t max_size);
int fp_belongings_write(const fp_id *sandbox, const char *name, const char *text);

void fp_belongings_remove(const fp_id *sandbox);

/* Removes those that a crash left without their sandbox. */
void fp_belongings_sweep(void);
