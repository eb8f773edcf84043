/* Writes a sandbox's changes to the project: all that were chosen, or none. */
#pragma once

#include "store/apply/receipt.h"
#include "store/review/finding.h"

/* What an apply needs from whoever keeps the sandboxes. */
typedef struct {
    /* Called once everything is checked, before the first write; may be NULL. */
    int (*starting)(void *context, fp_error *err);
    /*
     * Durably replaces the sandbox's layers with `remainder`. After a crash it is called again, and
     * does nothing unless the newest layer is still `old_top`.
     */
    int (*replace_layers)(void *context, const fp_id *sandbox, const fp_id *old_top,
                          const fp_id *remainder, fp_error *err);
    void *context;
} fp_apply_owner;

typedef struct {
    fp_id sandbox;
    const char *name;    /* for branches that have diverged */
    int64_t step;        /* whose changes these are */
    const fp_stack *now; /* the sandbox's layers if it has moved on since that step, or NULL */
    const fp_apply_owner *owner;
    /* Arrays of fp_finding to add to: why it fails, and as in fp_reconciliation. */
    GArray *conflicts, *diverted;
} fp_apply_request;

/* Writes the revision's chosen changes. */
int fp_apply(fp_revision *revision, const fp_apply_request *request, fp_error *err);

/* Takes back what `receipt` lists, and uses it up. The request's `now` is needed. */
int fp_apply_revert(fp_receipt *receipt, const fp_apply_request *request, fp_error *err);

/*
 * Completes or rolls back each apply that was cut short. One that it cannot, such as in a project
 * that is not mounted, is reported and waits for the next call.
 */
int fp_apply_recover(const fp_apply_owner *owner, fp_error *err);

/* The same for one apply that this server could not end, if any. Others may be under way. */
void fp_apply_retry(const fp_apply_owner *owner);
