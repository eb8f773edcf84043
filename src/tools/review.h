/* What `sandbox_diff` and `sandbox_apply` share: which changes a call means, and their summary. */
#pragma once

#include "core/tool.h"
#include "sandbox/sandbox.h"
#include "store/finding.h"
#include "store/selection.h"

typedef struct {
    fp_sandbox *sandbox;
    fp_choice choice;
    fp_selection *selection;
} fp_review;

extern const fp_arg fp_review_args[];

/* The sandboxes of the caller's project, newest first; not_found if there is none. */
GPtrArray *fp_review_candidates(const fp_call *call, size_t limit, fp_error *err);

/* Takes over `sandbox`, and fails as it is if that is NULL. */
int fp_review_open(fp_review *review, fp_call *call, fp_sandbox *sandbox, fp_error *err);

void fp_review_clear(fp_review *review);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_review, fp_review_clear)

/* Gives the result `sandbox`, a `summary` of what is not listed, and the same as `notes`. */
void fp_review_summarize(const fp_review *review, fp_call *call);

/* Adds a line to the result's `notes` unless `count` is 0: the count, the noun, then the rest. */
void fp_review_note(fp_call *call, size_t count, const char *noun, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* The first of them as `[{path, reason}]`. */
json_t *fp_review_findings(const GArray *findings);

/* `{status, path}` */
json_t *fp_review_describe(const fp_change *change);
