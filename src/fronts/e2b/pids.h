/*
 * The SDKs name a process by a number. These stand for jobs, and lie above any of the kernel's, so
 * that one used inside the sandbox by mistake hits nothing. Safe on any thread.
 */
#pragma once

#include "base/id.h"
#include "base/json.h"

/* `process` has the `job_id`, and may have a `tag`. It gets a `pid`, and a copy is kept. */
void fp_pids_add(const fp_id *sandbox, json_t *process);

/* Copies of those of a sandbox whose jobs still run, oldest first. */
json_t *fp_pids_list(const fp_id *sandbox);
