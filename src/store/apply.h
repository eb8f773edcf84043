/* Writes a sandbox's changes to the project: all that were chosen, or none. */
#pragma once

#include "store/finding.h"
#include "store/selection.h"

/* What an apply needs from whoever keeps the sandboxes. */
typedef struct {
    /* Called once everything is checked, before the first write; may be NULL. */
    int (*starting)(void *context, fp_error *err);
    /*
     * Durably replaces the sandbox's layers with `remainder`, or with none if that is NULL. After a
     * crash it is called again, and does nothing unless the newest layer is still `old_top`.
     */
    int (*replace_layers)(void *context, const fp_id *sandbox, const fp_id *old_top,
                          const fp_id *remainder, fp_error *err);
    void *context;
} fp_apply_owner;

/* Adds to `conflicts`, an array of fp_finding, if that is why it fails. */
int fp_apply(const fp_selection *selection, const fp_id *sandbox, const fp_apply_owner *owner,
             GArray *conflicts, fp_error *err);

/*
 * Completes or rolls back each apply that was cut short. One that it cannot, such as in a project
 * that is not mounted, is reported and waits for the next call.
 */
int fp_apply_recover(const fp_apply_owner *owner, fp_error *err);
