/* Finds rows of the ledger, going back in time. */
#pragma once

#include "ledger/ledger.h"

typedef struct {
    int64_t last; /* the newest row to look at; afterwards the newest that was not, or 0 */
    size_t limit;
    bool (*matches)(const fp_row *row, const void *context);
    const void *context;
    const char *tenant; /* whose chain, or NULL for the whole */
} fp_ledger_search;

/* Visits up to `limit` matches, newest first. To stay quick it may stop sooner. */
int fp_ledger_find(fp_ledger_search *search, fp_row_visitor *visit, void *context, fp_error *err);
