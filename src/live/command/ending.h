/* How a command's end becomes an exit code and a sentence. */
#pragma once

#include "live/command/command.h"

typedef struct {
    fp_exit_report report;
    fp_limit limit;
    const char *killed_because;
    const char *sandbox_ended_because;
} fp_ending;

/* Fills in the outcome's exit code, signal, limit and message. */
void fp_ending_explain(const fp_ending *ending, const fp_program *program, fp_outcome *outcome);
