/* Jobs while they run: each is a thread that sees one command to its end. Safe on any thread. */
#pragma once

#include "jobs/records.h"
#include "live/command/captured.h"
#include "live/command/command.h"
#include "live/visit.h"

/*
 * Stores the job, and returns once its command has started. Takes over the job, the visit, the
 * steered streams and what the program points to, also on failure. Call with no sandbox held.
 */
int fp_job_start(fp_job *job, fp_visit *visit, fp_captured *streams, fp_program *program,
                 fp_error *err);

/* A command that a call began, and what else that call would have done at its end. */
typedef struct {
    fp_unfinished *command;
    /* NULL, or called once before the step is recorded; with no outcome if it was abandoned. */
    void (*conclude)(void *context, const fp_program *program, fp_outcome *outcome);
    void *context;
} fp_handover;

/* The same for a command that is running already. On failure it is killed. */
int fp_job_adopt(fp_job *job, fp_visit *visit, fp_captured *streams, fp_program *program,
                 fp_handover handover, fp_error *err);

typedef struct fp_running_job fp_running_job;

/* NULL once the job has ended, and all that it left running. */
fp_running_job *fp_running_job_find(const char *id);
void fp_running_job_unref(fp_running_job *running);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_running_job, fp_running_job_unref)

/* Borrowed, to steer the command with. */
fp_captured *fp_running_job_streams(fp_running_job *running);

void fp_running_job_signal(fp_running_job *running, int signal_number);

/* Ends all that it started, and waits for that. */
void fp_running_job_kill(fp_running_job *running);

/* Grows with each piece of output. */
uint64_t fp_running_job_progress(fp_running_job *running);

/*
 * Waits for progress beyond `seen` or for the job's end; with UINT64_MAX only for the end. False if
 * instead the deadline passed or `connection` hung up.
 */
bool fp_running_job_await(fp_running_job *running, uint64_t seen, gint64 deadline, int connection);

/* Whether its command has ended, and what that started runs on. */
bool fp_running_job_left_processes(fp_running_job *running);
