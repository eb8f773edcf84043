/* Getting the operator's answer for one call. */
#pragma once

#include "approvals/approvals.h"
#include "core/judging.h"

typedef struct fp_petition fp_petition;

struct fp_petition {
    fp_call *call;
    const fp_target *target;
    const fp_ruling *ruling;
    const char *kind;
    /* Adds to a new question's `shown`, and sets its `effect` and `fork`. May be NULL. */
    int (*prepare)(fp_petition *self, fp_question *question, fp_error *err);
    /* Whether an earlier question, or its answer, is about a state that has passed. May be NULL. */
    bool (*is_outdated)(fp_petition *self, const fp_answer *answer);
    fp_id fork; /* for `prepare` to point to */
};

/* Succeeds, with the answer used up, only if this very call was approved. */
int fp_consent_obtain(fp_petition *petition, fp_answer *answer, fp_error *err);
