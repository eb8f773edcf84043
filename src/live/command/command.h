/* Runs one command in a mounted sandbox, to its end. */
#pragma once

#include "live/command/attachment.h"
#include "live/command/process.h"

typedef struct fp_unfinished fp_unfinished;

typedef struct {
    fp_program program;
    fp_attachment *attachment;
    /* Called once if the command is not over at once; may be NULL. */
    void (*taking_long)(void *context);
    void *context;
    /* Unless NULL, gets a socket to the keeper of what the command left running, if anything. */
    int *keeper_left;
    /* Unless `leave_at` is 0, a command that still runs then is left here, and has no outcome. */
    gint64 leave_at;
    fp_unfinished **unfinished;
} fp_command_request;

typedef struct {
    int exit_code; /* as the contract has it: 124, 126, 127 and 128+N included */
    int signal;
    fp_limit limit;
    bool started;
    bool killed;   /* by forkpen */
    bool refused;  /* by the policy's list of programs */
    char *message; /* why it did not start, why forkpen ended it, or what the proxy refused */
    fp_usage usage;
    double wall_time_s;
    uint32_t shell; /* for a call to the shell, as in fp_exit_report */
} fp_outcome;

enum {
    FP_EXIT_CODE_NOT_RUN = 125
};

void fp_outcome_add_message(fp_outcome *outcome, const char *message);

void fp_outcome_clear(fp_outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_outcome, fp_outcome_clear)

/* Making `cancel` readable ends the command; it may be -1. Fails only if it could not be started.
 */
int fp_command_execute(fp_live *live, const fp_command_request *request, int cancel,
                       fp_outcome *outcome, fp_error *err);

/* Sees it to its end, on any thread. The request has the same program and attachment as before. */
int fp_command_resume(fp_unfinished *command, const fp_command_request *request, int cancel,
                      fp_outcome *outcome, fp_error *err);

/* Or kills it. */
void fp_command_abandon(fp_unfinished *command);
