/*
 * A workspace is the files of a sandbox's project folder, kept in a target under a name. One
 * sandbox at a time has it; a fork has none. `environment` is as for fp_service_load.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "storage/target.h"

/* Saves the record of a new sandbox, which begins with the workspace if the target has one. */
int fp_workspace_restore(fp_sandbox *held, const fp_service *target, const char *name,
                         fp_error *err);

/* Whether the sandbox has one, or -1. */
int fp_workspace_is_bound(const fp_id *sandbox, fp_error *err);

/*
 * Saves its latest step. Returns 0 if it has no workspace or nothing new, 1 if it saved, and -1 on
 * failure, which it also notes for fp_workspace_describe.
 */
int fp_workspace_save(const fp_sandbox *held, char **environment, bool overwrite, fp_error *err);

/* At the server's start: removes the drafts of saves that were cut short. */
void fp_workspaces_tidy(void);

/* A descriptor for the tar.zst of what a sandbox's layers have of its project folder. */
int fp_workspace_pack(const fp_sandbox *held, fp_error *err);

/* A conflict if a sandbox has it. */
int fp_workspace_require_free(const fp_service *target, const char *name, fp_error *err);

/* Adds `workspace` to the description of a sandbox that has one. */
void fp_workspace_describe(const fp_id *sandbox, json_t *object);
