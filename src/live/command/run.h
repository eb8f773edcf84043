/* One command in a new sandbox, which is kept only if there is a reason to. */
#pragma once

#include "live/command/command.h"
#include "live/steps.h"

typedef enum {
    FP_KEEP_NEVER,
    FP_KEEP_IF_CHANGED,
    FP_KEEP_ALWAYS,
} fp_keep;

typedef struct {
    fp_sandbox_spec sandbox;
    const char *shown_command; /* for the history: holds no secret */
    fp_keep keep;
    bool wants_changes; /* listed even if they are thrown away */
    fp_command_request command;
} fp_run_request;

typedef struct {
    fp_id id;
    char *kept_as;
    bool pooled;
    fp_outcome outcome;
    fp_step_result step;
} fp_run_result;

void fp_run_result_clear(fp_run_result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_run_result, fp_run_result_clear)

int fp_sandbox_run(const fp_run_request *request, fp_run_result *result, fp_error *err);
