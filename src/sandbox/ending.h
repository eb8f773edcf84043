/* How a command's end becomes an exit code and a sentence. */
#pragma once

#include "sandbox/command.h"

typedef struct {
    enum {
        FP_STILL_RUNNING,
        FP_ENDED_BY_ITSELF,
        FP_ENDED_BY_LIMIT,
        FP_ENDED_WITH_CALLER,
        FP_ENDED_WITH_INIT,
        FP_ENDED_ON_REQUEST,
    } cause;
    fp_limit limit;
    fp_exit_report report;
} fp_ending;

/* Fills in the outcome's exit code, signal, limit and message. */
void fp_ending_explain(const fp_ending *ending, const fp_command_request *request,
                       const fp_limits *limits, fp_outcome *outcome);
