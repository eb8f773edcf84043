/* One call's use of a sandbox that exists. Any number may overlap. */
#pragma once

#include "live/claim.h"
#include "live/steps.h"

struct fp_egress;

typedef struct {
    fp_live *live;
    const char *tool; /* a literal; NULL for a visit that only reads */
    char *command;
    bool over;
    fp_claim *claim;
} fp_visit;

/* Mounts it, and resumes it unless it only reads. `command` is for the history, and holds no
 * secret. */
fp_visit *fp_visit_begin(const char *name_or_id, const char *tool, const char *command,
                         fp_error *err);

/* The same with the sandbox held, which the visit does not take over. */
fp_visit *fp_visit_begin_held(fp_sandbox *held, const char *tool, const char *command,
                              fp_error *err);

/*
 * While this thread serves a call that code sent through `origin`, it visits only the mounting in
 * which that code runs. So a call that was under way neither resumes a sandbox that was stopped,
 * nor writes to one that was restored. NULL ends that.
 */
void fp_visit_set_origin(const struct fp_egress *origin);

/*
 * Records the visit as a step, after which it can start no process. If the sandbox was stopped,
 * restored or removed meanwhile, whoever did that has recorded it, and the result stays empty.
 */
int fp_visit_record(fp_visit *visit, int exit_code, fp_step_result *result, fp_error *err);

/* Call with no sandbox held. */
void fp_visit_end(fp_visit *visit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_visit, fp_visit_end)
