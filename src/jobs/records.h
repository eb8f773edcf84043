/* What is stored of jobs: a row and two logs for each. Safe on any thread. */
#pragma once

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"
#include "live/command/capture.h"
#include "sandbox/settings.h"

typedef enum {
    FP_JOB_RUNNING,
    FP_JOB_FINISHED,
    FP_JOB_KILLED,      /* by a call or a limit */
    FP_JOB_INTERRUPTED, /* by the end of the server */
} fp_job_state;

const char *fp_job_state_name(fp_job_state state);

typedef struct {
    char id[17];
    fp_id sandbox;       /* empty if that was not kept */
    char *tenant, *user; /* of its sandbox; each may be NULL */
    char *command;       /* holds no secret */
    fp_job_state state;
    int64_t created_us, ended_us;
    json_t *result;  /* once it has ended: what `run` would have said, but for the output */
    json_t *secrets; /* an array of what its output may hold, and the ledger may not */
} fp_job;

/* Not yet stored. */
fp_job *fp_job_new(const fp_id *sandbox, const fp_owner *owner, const char *command,
                   json_t *secrets);
void fp_job_free(fp_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_job, fp_job_free)

/* Stores it, with these two captures' logs as its own. */
int fp_job_add(const fp_job *job, fp_capture *output, fp_error *err);

/* Stores how it ended, and forgets the oldest jobs if there are too many. */
int fp_job_end(fp_job *job, fp_job_state state, json_t *result, const fp_capture *output,
               fp_error *err);

/* What is typed into a job is not stored, so its output may then hold a secret that none knows. */
int fp_job_note_input(const char *id, fp_error *err);
bool fp_job_may_have_taken_input(const char *id);

/* 1 and the record, 0 if there is none, or -1. */
int fp_job_find(const char *id, fp_job **found, fp_error *err);

/* Of fp_job, newest first and without their results' `changed`. `sandbox` may be NULL for all. */
GPtrArray *fp_job_list(const fp_id *sandbox, fp_error *err);

/* For reading. `stream` is 0 for stdout and 1 for stderr. */
int fp_job_open_log(const fp_job *job, int stream, fp_error *err);

/* Removes its rows and logs. */
int fp_jobs_forget_tenant(const char *tenant, fp_error *err);

void fp_jobs_forget_ended_before(int64_t time_us);

/* For the server, as it starts. */
int fp_jobs_recover(fp_error *err);

/* Records the ends of jobs that fp_job_end could not, as on a full disk. */
void fp_jobs_catch_up(void);
