/*
 * Statements with their values. `types` has a letter for each: `t` text, `b` bytes, `i` int64_t,
 * `f` bool, and `d` a pointer to an fp_id, which is NULL in SQL if it is NULL or empty.
 */
#pragma once

#include "base/id.h"
#include "database/db.h"

fp_query *fp_select_rows(fp_error *err, const char *sql, const char *types, ...);

/* Runs it as far as its first row. Returns what fp_query_step does. */
int fp_execute(fp_error *err, const char *sql, const char *types, ...);

/* Empty for NULL. */
fp_id fp_query_id(fp_query *query, int column);

/* The first column of each row as fp_id. Takes over `query`, and fails if that is NULL. */
GArray *fp_query_ids(fp_query *query, fp_error *err);
