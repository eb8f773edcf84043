/* What the endpoints for files share. */
#pragma once

#include "fronts/e2b/rpc.h"

/* From what the file tools say of an entry that is there. */
json_t *fp_envd_entry(const fp_e2b_visit *visit, const json_t *status);

/* A member of a message as an absolute path, for a tool. */
json_t *fp_envd_path(const fp_e2b_visit *visit, const json_t *message, const char *name);

fp_e2b_answer fp_envd_download;

/* For a route's `forget`. */
void fp_envd_forget_watchers(int closing);
