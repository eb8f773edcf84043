/* Checks the chain, in the database or in an export, in constant memory. */
#pragma once

#include <stdio.h>

#include "ledger/ledger.h"

typedef struct {
    const char *anchor; /* given: the hash of a row that must be there, or NULL */
    const char *tenant; /* given: whose chain in the database, or NULL for the whole */
    int64_t erased;     /* rows of which only the hash is left */
    int64_t dropped;    /* by retention, from the start */
    fp_link head;       /* the last row that is sound */
    /* With FP_CORRUPT: the first row that is not, and "changed", "removed" or "moved". */
    int64_t bad_row;
    const char *fault;
} fp_ledger_verdict;

int fp_ledger_verify(fp_ledger_verdict *verdict, fp_error *err);
int fp_ledger_verify_export(FILE *export, fp_ledger_verdict *verdict, fp_error *err);
