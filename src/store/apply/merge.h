/* Merges the host's edits into a sandbox's changes, which are then based on the host as it is. */
#pragma once

#include "git/merge.h"
#include "store/apply/revision.h"
#include "store/review/finding.h"

/* Arrays of fp_finding. */
typedef struct {
    GArray *merged;    /* both sides had changed these */
    GArray *conflicts; /* these hold markers, or are left as they were */
    GArray *diverted;  /* as in fp_reconciliation */
} fp_merge_report;

/* Merges the chosen changes, and lets every path that the sandbox has not changed follow the host.
 */
int fp_merge_host(fp_revision *revision, const char *sandbox, fp_favour favour,
                  const fp_merge_report *report, fp_error *err);
