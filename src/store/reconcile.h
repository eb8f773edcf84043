/*
 * Fits the chosen changes inside git repositories onto the host's repositories as they are now.
 * Git's files depend on each other, so they are merged by meaning and not file by file.
 */
#pragma once

#include "store/apply/revision.h"
#include "store/review/finding.h"

/*
 * A ref that both sides have moved stays the host's, and the sandbox's value goes to a new one that
 * is named after `sandbox`: `diverted` gets the new ref's path, with the old ref as the reason.
 * Without a name it is left to conflict. With `for_host`, settings are merged too; the result may
 * hold credentials, so the sandbox must not get it.
 */
typedef struct {
    const char *sandbox;
    bool for_host;
    GArray *diverted; /* of fp_finding */
} fp_reconciliation;

int fp_reconcile_git(fp_revision *revision, const fp_reconciliation *how, fp_error *err);
