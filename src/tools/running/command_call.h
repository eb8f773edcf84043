/* What the tools that run commands share: their arguments, and the shape of their result. */
#pragma once

#include "core/tool.h"
#include "jobs/running.h"
#include "live/command/report.h"

/* clang-format off */
#define FP_OUTPUT_ARGS                                                                          \
    { "max_output_bytes", FP_INTEGER,                                                           \
      "How much of each stream to return, as its head and tail: 64 KiB, up to 16 MiB",          \
      .means = FP_IS_OUTPUT_SIZE },                                                             \
    { "encoding", FP_STRING, "Of stdout and stderr in the result",                              \
      .choices = (const char *const[]){ "utf-8", "base64", NULL } }
#define FP_DETACH_AFTER_ARG                                                                     \
    { "detach_after_s", FP_DURATION,                                                            \
      "In a sandbox that exists: if it takes longer, go on as a job, with no default timeout, " \
      "and return its job_id with the output so far" }
/* clang-format on */

/*
 * Fills in all but `argv`: the sandbox's settings under the call's `cwd`, `env` and limits.
 * `start` is the folder to use if there is no `cwd`, or NULL.
 */
int fp_program_from_call(const fp_call *call, const fp_settings *settings, const char *start,
                         fp_program *program, fp_error *err);

/* How much of each stream the call returns. */
int fp_output_limit(const fp_call *call, size_t *limit, fp_error *err);

/* For a caller that does not take the streams itself. */
fp_captured *fp_capture_for_call(const fp_call *call, fp_error *err);

/* For fp_command_request.taking_long, with the call as its context. */
void fp_note_taking_long(void *call);

/* What the output of the call's command may hold, and the ledger may not: an array of strings. */
json_t *fp_command_secrets(const fp_call *call, const fp_settings *settings);

/* Adds the output to the call's result. `output` is a pair, or NULL if it was not captured. */
void fp_report_output(const fp_call *call, const fp_capture *output);

/*
 * Call before that, with the rest of the result in place. If some will be left out, keeps it as the
 * log of a job that has ended, and adds its `job_id`. `sandbox` is empty if it was not kept.
 */
void fp_keep_long_output(const fp_call *call, fp_capture *output, const fp_id *sandbox,
                         const fp_settings *settings, const char *shown_command);

/* When a command that starts now is to become a job, or 0 for never. */
gint64 fp_detach_time(const fp_call *call, const fp_settings *settings);

/* A job for the visit's command; its id goes in the call's result. */
fp_job *fp_job_for_call(const fp_call *call, const fp_visit *visit);

/* Reports the output so far, and passes all that it is given to fp_job_adopt. */
int fp_go_on_as_job(const fp_call *call, fp_job *job, fp_visit *visit, fp_captured *streams,
                    fp_program *program, fp_handover handover, fp_error *err);
