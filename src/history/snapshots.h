/*
 * A snapshot names the state after a step. The name is unique within its sandbox. It keeps that
 * sandbox's settings, and outlives it unless `stop` took it.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/id.h"

typedef struct {
    char *name;
    fp_id sandbox;
    char *sandbox_name;
    int64_t step, time_us;
    bool automatic;
    char *project;
    char *settings; /* encoded */
    GArray *layers; /* as from fp_history_layers; NULL in a list */
} fp_snapshot;

void fp_snapshot_free(fp_snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_snapshot, fp_snapshot_free)

/* Each member that is set narrows the search. */
typedef struct {
    const fp_id *sandbox;
    const char *sandbox_name; /* also of one that has been removed */
    const char *project;
    const char *tenant; /* with neither this nor `sandbox`, no tenant's snapshot is found */
} fp_snapshot_scope;

/*
 * An unknown name is not_found, with the nearest. One that differently named sandboxes have is a
 * conflict; among sandboxes that had the same name, the latest snapshot is meant.
 */
fp_snapshot *fp_snapshot_find(const fp_snapshot_scope *scope, const char *name, fp_error *err);

/* Newest first. */
GPtrArray *fp_snapshot_list(const fp_snapshot_scope *scope, int64_t offset, int64_t limit,
                            fp_error *err);

/*
 * Saves the latest step of a held sandbox, whose layers these are, so that it survives a power cut.
 * Without a name it is automatic, and only the last few of those are kept.
 */
fp_snapshot *fp_snapshot_take(const fp_id *sandbox, const GArray *layers, const char *name,
                              fp_error *err);

int fp_snapshot_remove(const fp_snapshot *snapshot, fp_error *err);
