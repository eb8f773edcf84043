/* Rows of the database as JSON objects, by column name. A blob is {"base64": TEXT}. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Runs a literal statement, with each `:name` taken from `values`, and gives its rows. */
json_t *fp_rows(const char *sql, const json_t *values, fp_error *err);

/* The same, but hands the rows to `take` one at a time, with the database held. */
int fp_rows_each(const char *sql, const json_t *values,
                 int (*take)(void *context, json_t *row, fp_error *err), void *context,
                 fp_error *err);

/* The same for one whose rows are not wanted. */
int fp_rows_change(const char *sql, const json_t *values, fp_error *err);
