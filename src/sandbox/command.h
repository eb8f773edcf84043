/* Runs one command in a ready instance, to its end. */
#pragma once

#include "providers/native/instance.h"
#include "sandbox/attachment.h"
#include "sandbox/capture.h"

typedef struct {
    char **argv;
    char **environment;
    const char *folder;
    mode_t umask;
    /* Either the caller takes the streams, or they are fed and captured. */
    fp_attachment *attachment;
    const char *input;
    size_t input_size;
    size_t output_limit;
    int connection; /* the command ends if this hangs up */
    /* Called once, if the command is not over at once. */
    void (*taking_long)(void *context);
    void *context;
} fp_command_request;

typedef struct {
    int exit_code; /* as the contract has it: 124, 126, 127 and 128+N included */
    int signal;
    fp_limit limit;
    char *message; /* why it did not start, or why forkpen ended it */
    fp_usage usage;
    double wall_time_s;
    bool wrote_trees;
    fp_capture output[2];
} fp_outcome;

void fp_outcome_clear(fp_outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_outcome, fp_outcome_clear)

/* Making `cancel` readable ends the command. Fails only if it could not be started at all. */
int fp_command_execute(fp_instance *instance, const fp_command_request *request, int cancel,
                       fp_outcome *outcome, fp_error *err);
