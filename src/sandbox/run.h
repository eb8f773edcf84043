/* One command in a new sandbox, which is kept only if there is a reason to. */
#pragma once

#include "sandbox/command.h"
#include "sandbox/sandbox.h"
#include "sandbox/settings.h"

typedef enum {
    FP_KEEP_NEVER,
    FP_KEEP_IF_CHANGED,
    FP_KEEP_ALWAYS,
} fp_keep;

typedef struct {
    const fp_settings *settings;
    char **caller_environment;
    const char *name; /* NULL to make one up */
    json_t *options;  /* these two are for the record, and hold no secret */
    char **shown_argv;
    fp_keep keep;
    fp_command_request command;
} fp_run_request;

typedef struct {
    fp_id id;
    char *kept_as;
    bool pooled;
    fp_outcome outcome;
    GArray *changed; /* of fp_changed_path, or NULL */
} fp_run_result;

void fp_run_result_clear(fp_run_result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_run_result, fp_run_result_clear)

int fp_sandbox_run(const fp_run_request *request, fp_run_result *result, fp_error *err);
