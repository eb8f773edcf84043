/* A sandbox whose first command is still running exists only in memory. */
#pragma once

#include "sandbox/sandbox.h"

/*
 * A new sandbox, held by the caller. `*cancel` becomes readable if it should end early, and lasts
 * as long as the sandbox is held. Unless it is saved, it is gone once it is freed.
 */
fp_sandbox *fp_running_begin(const char *name, const fp_project *project, json_t *options,
                             char **argv, int *cancel, fp_error *err);

int fp_running_save(fp_sandbox *sandbox, const fp_id *layer, int exit_code, fp_error *err);

/* Cancels every command, and refuses new ones. */
void fp_running_cancel_all(void);
