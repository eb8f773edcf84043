/* Where a call is to act, found before its tool runs. */
#pragma once

#include "core/tool.h"
#include "sandbox/settings.h"

typedef struct {
    fp_settings *settings; /* NULL unless it is a sandbox that exists */
    fp_id sandbox;
    const fp_policy *policy; /* NULL for a call of the operator's that no policy is about */
    char *account;           /* where its provider isolates nothing: see fp_provider_account */
    /* For a new sandbox; found only if the policy is not the default. */
    fp_project project;
    char *start;
    char *shell_folder; /* for a script under a policy: where the persistent shell stands */
} fp_target;

/* Whatever the call names that is out of the caller's reach is not_found. */
int fp_target_find(fp_target *target, fp_call *call, fp_error *err);

void fp_target_clear(fp_target *target);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_target, fp_target_clear)

char *fp_target_realm(const fp_target *target, const fp_caller *caller);

/* The project that a call's new sandbox lies over, and the folder where its commands start. */
int fp_call_project(const fp_call *call, fp_project *project, char **start, fp_error *err);

/* Where a command or a new shell starts: absolute or from the project, and NULL for the project. */
const char *fp_target_folder(const fp_target *target, const fp_call *call);

/* Tells the ledger a call's sandbox, and its provider and secrets unless it is gone (NULL). */
void fp_call_enter(fp_call *call, const fp_id *sandbox, const fp_settings *settings);
