/* The hash-chained record of calls. docs/ledger.md defines the row and its hash. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/id.h"
#include "ledger/canonical.h"

enum {
    FP_LEDGER_FORMAT = 1
};

typedef struct {
    int64_t seq; /* from 1 */
    fp_digest prev;
    fp_digest hash;
} fp_link;

typedef struct {
    fp_link link;
    GString *entry; /* a canonical JSON object */
} fp_row;

/* The tenant that a row is erased with, or NULL. Its own rows also form a chain of their own. */
typedef struct {
    const char *tenant;
    enum {
        FP_PART_CONCERNED, /* the administrator acted in its sandbox */
        FP_PART_CONNECTED,
        FP_PART_CALLED,
    } part;
} fp_ledger_party;

/* How the entries begin that stand for an erased one, and that say how many were erased. */
#define FP_ERASED_ENTRY "{\"erased\":\""
#define FP_ERASURE_ENTRY "{\"erased_rows\":"

/* Appends the calls that a server which died had marked as started. */
int fp_ledger_open(fp_error *err);

/* Sets aside the entry to append should the server die before the call ends. */
int fp_ledger_mark_started(const fp_id *request, const GString *entry, fp_ledger_party party,
                           fp_error *err);

/* `started` is the request's id if it was marked, else NULL. */
int fp_ledger_append(const GString *entry, fp_ledger_party party, const fp_id *started,
                     fp_error *err);

/* Leaves only the hashes of a tenant's entries, and appends a row that says how many. */
int fp_ledger_erase(const char *tenant, fp_error *err);

/*
 * The number and hash of the newest row appended, which are kept apart from the rows. Here and
 * below, it is the tenant's chain, or for NULL the whole one.
 */
int fp_ledger_head(const char *tenant, fp_link *head, fp_error *err);

/* The number of the oldest row that is kept: 1 if there is none, or -1. */
int64_t fp_ledger_first(const char *tenant, fp_error *err);

/* Visits rows `first` to `last` in order, not holding the database. -1 from `visit` stops it. */
typedef int fp_row_visitor(void *context, const fp_row *row, fp_error *err);
int fp_ledger_read(const char *tenant, int64_t first, int64_t last, fp_row_visitor *visit,
                   void *context, fp_error *err);

/* What `link->hash` must be for an entry with this hash. */
fp_digest fp_link_hash(const fp_link *link, const fp_digest *entry);

/* Appends the row as a line of an export. */
void fp_row_append_line(GString *out, const fp_row *row, bool is_last);
