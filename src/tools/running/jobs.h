/* What the tools that name a job share. */
#pragma once

#include "core/tool.h"
#include "jobs/records.h"

/* clang-format off */
#define FP_JOB_ARG \
    { "job_id", FP_STRING, "The job's id", .required = true, .find_owner = fp_job_find_owner }
/* clang-format on */

int fp_job_find_owner(const fp_call *call, const char *id, fp_id *sandbox, fp_error *err);

/* The call's job as it is now, if the caller may see it. */
fp_job *fp_job_of_call(fp_call *call, fp_error *err);

/* Calls `look`, and while that returns 0 again after any news of the job, for the call's `wait_s`.
 */
int fp_job_read_patiently(fp_call *call, int (*look)(fp_call *call, fp_error *err), fp_error *err);
