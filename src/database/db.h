/* The SQLite database in the state folder. One connection, which threads take turns to hold. */
#pragma once

#include <sqlite3.h>

#include "base/error.h"

/* Creates or migrates it. A newer format is refused. */
int fp_db_open(fp_error *err);
void fp_db_close(void);

/*
 * A prepared statement, cached by the address of `sql`, which must be a literal. It holds the
 * connection until its scope ends; statements may nest on one thread. NULL on failure.
 */
typedef sqlite3_stmt fp_query;
fp_query *fp_query_new(const char *sql, fp_error *err);
void fp_query_free(fp_query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_query, fp_query_free)

/* These copy the value. NULL binds NULL. */
void fp_query_bind_text(fp_query *query, int index, const char *text);
void fp_query_bind_bytes(fp_query *query, int index, const char *bytes);

/* A text or blob column, until the next step; NULL for NULL. */
const char *fp_query_text(fp_query *query, int column);

/* Runs a statement that takes one text, as `fp_query_run` does. */
int fp_db_run(const char *sql, const char *text, fp_error *err);

/* 1 for a row, 0 at the end, -1 on failure. */
int fp_query_step(fp_query *query, fp_error *err);

/* The same where no row is to be read. It ends the statement, so a commit that fails is seen. */
int fp_query_run(fp_query *query, fp_error *err);

/*
 * Runs `work` in one transaction, rolled back if it fails; on a full disk it may be run a second
 * time. A commit survives `kill -9`.
 */
int fp_db_transaction(int (*work)(void *context, fp_error *err), void *context, fp_error *err);

/* Rewrites the database and empties its log, so that neither holds what was deleted. Slow. */
int fp_db_scrub(fp_error *err);

/* Makes every commit so far survive a power cut. */
int fp_db_sync(fp_error *err);
