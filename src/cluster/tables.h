/*
 * The tables that all members have alike: members, tenants, tokens, stored settings, and the index
 * of snapshots. A *copy* of them is {TABLE: {KEY: ROW}}.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Makes those that only a member has. */
int fp_tables_create(fp_error *err);

json_t *fp_tables_copy(fp_error *err);

/* `theirs`, with the changes that lead from `base` to `ours`. */
json_t *fp_tables_merge(json_t *base, json_t *ours, json_t *theirs);

/* The bytes of a tenant's rows that are in force; for NULL, of all that are. */
size_t fp_tables_weigh(json_t *copy, const char *tenant);

/* Makes the changes that lead from one copy to another, all or none. */
int fp_tables_move(json_t *from, json_t *to, fp_error *err);

/* The tenants of `base` and `ours` that `theirs` has removed, perhaps to add another of the name.
 */
GStrv fp_tables_removed_tenants(json_t *base, json_t *ours, json_t *theirs);
