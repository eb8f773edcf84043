/*
 * Each snapshot is an archive, and a row of the shared table `saved_snapshots`. Those in a member's
 * own store are copies, which go when that row does.
 */
#pragma once

#include "core/tool.h"

/* These two need the entry's lock. The first saves a sandbox's new snapshots, or removes them. */
int fp_snapshots_save(const fp_id *sandbox, fp_error *err);
int fp_snapshots_drop_copies(const char *sandbox, bool only_stale, fp_error *err);

/* Makes copies of those that NAME or SANDBOX@NAME may mean. Nothing may be held. */
int fp_snapshots_fetch(const char *tenant, const char *reference, fp_error *err);

/* The row of a sandbox's snapshot, or with no name of its latest; NULL if there is none. */
json_t *fp_snapshot_saved(const char *sandbox, const char *name);

/* The bytes of a tenant's archives, or -1. */
int64_t fp_snapshots_weigh(const char *tenant, fp_error *err);

int fp_snapshots_forget(const char *sandbox, const char *name, fp_error *err);

/* Replaces the result of `snapshot_list`. */
int fp_snapshots_list(fp_call *call, fp_error *err);
