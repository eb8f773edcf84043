/* What diff, apply and sync share: which changes a call means, and their summary. */
#pragma once

#include "core/tool.h"
#include "live/live.h"
#include "store/apply/revision.h"
#include "store/review/finding.h"
#include "view/secrets.h"

typedef struct {
    fp_sandbox *sandbox;
    int64_t step;   /* whose state it is */
    GArray *layers; /* of that state */
    bool is_latest;
    fp_live *in_use; /* the mount of a held one, if processes may be writing to it */
    fp_secret_rules *secrets[FP_TREE_COUNT];
    fp_choice choice;
    fp_selection *selection;
    fp_revision *revision; /* of that selection */
} fp_review;

extern const fp_arg fp_review_args[];

/* clang-format off */
#define FP_POINT_ARGS                                                                           \
    { "step", FP_INTEGER, "The changes as they were after this step; by default the latest" },  \
    { "snapshot", FP_STRING, "The changes as they were at this snapshot" }

/* For a caller that reads after every step: each reading could otherwise make the next step. */
#define FP_AS_RECORDED_ARG                                                                      \
    { "as_recorded", FP_BOOLEAN, "Do not first record what running processes have written" }
/* clang-format on */

/* The sandboxes of the caller's project, newest first; not_found if there is none. */
GPtrArray *fp_review_candidates(const fp_call *call, fp_error *err);

/* Whether a sandbox holds more than git-ignored output, unless the call asks for that as well. */
bool fp_review_has_something(const fp_call *call, const fp_sandbox *sandbox);

/* A new record of it, not held, with what its running processes have written so far. */
fp_sandbox *fp_review_settle(const fp_sandbox *found, fp_error *err);

/* Holds the sandbox that the call names, or else the project's only one with changes. */
fp_sandbox *fp_review_hold(const fp_call *call, fp_error *err);

/*
 * Takes over `sandbox`, and fails as it is if that is NULL. One that is held first gets what its
 * running processes have written. The call's `step` or `snapshot` picks an earlier state.
 */
int fp_review_open(fp_review *review, fp_call *call, fp_sandbox *sandbox, fp_error *err);

/* The same again, with the sandbox that it has. */
int fp_review_reopen(fp_review *review, fp_call *call, fp_error *err);

void fp_review_clear(fp_review *review);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_review, fp_review_clear)

/* Gives the result `sandbox`, a `summary` of what is not listed, and the same as `notes`. */
void fp_review_summarize(const fp_review *review, fp_call *call);

/* Adds a line to the result's `notes` unless `count` is 0: the count, the noun, then the rest. */
void fp_review_note(fp_call *call, size_t count, const char *noun, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* These add `branches` and `ended_processes` to the result, and tell of them in its `notes`. */
void fp_review_report_diverted(fp_call *call, const GArray *diverted);
void fp_review_report_ended(fp_call *call, const fp_sandbox *sandbox, bool ended);

/* The first of them as `[{path, reason}]`. */
json_t *fp_review_findings(const GArray *findings);

/* `{status, path}` */
json_t *fp_review_describe(const fp_change *change);
