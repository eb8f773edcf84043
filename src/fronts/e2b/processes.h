/* What the methods for processes share. */
#pragma once

#include "fronts/e2b/rpc.h"

/* The running process, as in pids.h, that the message's `process` selects. */
json_t *fp_envd_find(const fp_e2b_visit *visit, const json_t *message, fp_error *err);

/* Calls a tool on its job, and takes over `args`. A job that has ended is not_found. */
json_t *fp_envd_call(const fp_e2b_visit *visit, const json_t *process, const char *tool,
                     json_t *args, fp_error *err);

/* To the message's `pty.size`, if it has one. */
int fp_envd_resize(const fp_e2b_visit *visit, const json_t *process, const json_t *message,
                   fp_error *err);
