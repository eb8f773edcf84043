/*
 * What a rollout does to sandboxes on its own behalf: a task's files, set-up and verifier. These
 * are parts of the operator's one call, so the policy that binds the agent does not judge them.
 */
#pragma once

#include "core/tool.h"
#include "sandbox/sandbox.h"

/* The tool's result. Takes over `args`. */
json_t *fp_backstage_call(const fp_caller *caller, const fp_id *sandbox, const char *tool,
                          json_t *args, fp_error *err);

/* Runs a script and returns the result whatever its exit status. `env` may be NULL. */
json_t *fp_backstage_run(const fp_caller *caller, const fp_id *sandbox, const char *script,
                         json_t *env, double timeout_s, fp_error *err);

/* Writes {PATH: CONTENT} under a folder. What starts with #! is executable. */
int fp_backstage_write(const fp_caller *caller, const fp_id *sandbox, const char *folder,
                       json_t *files, fp_error *err);

/* Copies a part of a Harbor task, such as "tests", into a folder. */
int fp_backstage_upload(const fp_caller *caller, const fp_id *sandbox, const json_t *task,
                        const char *part, const char *folder, fp_error *err);

/* Labels for a sandbox that is of no use once this server has gone; the next one removes it. */
json_t *fp_scratch_labels(void);

/* A copy for a sandbox that no tool call reaches, such as another attempt's agent's. */
fp_settings *fp_settings_out_of_reach(const fp_settings *settings);

/* Ends all that runs in it. */
int fp_backstage_halt(const fp_id *sandbox, fp_error *err);

/* Does nothing with an empty id. */
void fp_backstage_remove(fp_id *sandbox);
#define fp_autoremove __attribute__((cleanup(fp_backstage_remove)))

/* The last line or so of what a command printed, for a message. */
char *fp_last_words(const json_t *result);
