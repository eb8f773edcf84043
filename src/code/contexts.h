/*
 * The contexts that a sandbox has, by name. A record outlasts its interpreter, and the server, and
 * goes with the sandbox.
 */
#pragma once

#include "code/language.h"
#include "sandbox/sandbox.h"

/* {NAME: {"language", "cwd"}}, oldest first. */
json_t *fp_contexts_load(const fp_id *sandbox);

/* Its record. An unknown name is not_found. */
json_t *fp_contexts_find(const fp_id *sandbox, const char *name, fp_error *err);

int fp_contexts_add(const fp_sandbox *held, const char *name, const fp_language *language,
                    const char *folder, fp_error *err);
int fp_contexts_remove(const fp_sandbox *held, const char *name, fp_error *err);

/* What stands for a context among those of all sandboxes. */
fp_id fp_context_key(const fp_id *sandbox, const char *name);
