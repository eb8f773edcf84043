/* What policy and approvals ask of `sandbox_apply`. */
#pragma once

#include "tools/changes/review.h"

#define FP_EXPECT_ARG                                                               \
    {                                                                               \
        "expect", FP_STRING,                                                        \
            "Apply only if the changes are still those of the diff that gave this", \
            .role = FP_OPERATOR                                                     \
    }

/* The value of `expect` that stands for these changes. */
char *fp_proposal_fingerprint(const fp_review *review);

/* Refuses a change to a read-only path, and changes other than the ones that `expect` stands for.
 */
int fp_proposal_check(const fp_call *call, const fp_review *review, fp_error *err);

/* For fp_tool.propose. */
int fp_propose_apply(fp_call *call, json_t *shown, fp_error *err);
