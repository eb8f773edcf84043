/*
 * Folders that sandboxes mount read-only: environments, skills' files and assets. Each is named by
 * a key that stands for all that went into it, its tenant included. It is built once, appears
 * whole or not at all, and never changes. Safe on any thread.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/id.h"
#include "base/json.h"
#include "base/onlooker.h"

/*
 * Keeps a folder, also one that is yet to be built, until `pins` is freed. The settings of saved
 * sandboxes and of snapshots keep theirs by naming them.
 */
void fp_cache_pin(GPtrArray **pins, const fp_id *key);

/* For a key that is pinned. */
bool fp_cache_has(const fp_id *key);

typedef struct {
    fp_id key;          /* pinned */
    const char *tenant; /* or NULL */
    const char *label;
    int64_t capacity; /* of the whole cache */
    int (*fill)(void *context, int dir, fp_error *err);
    void *context;
    const fp_onlooker *onlooker; /* or NULL */
} fp_cache_order;

/* Builds it unless it is there, or waits for the thread that is doing so and shares its fate. */
int fp_cache_ensure(const fp_cache_order *order, fp_error *err);

/* {key, tenant, label, bytes, used, in_use} for each. In these two a NULL tenant stands for all. */
json_t *fp_cache_list(const char *tenant, fp_error *err);

/* Removes those that nothing uses. Returns how many bytes they took, or -1. */
int64_t fp_cache_prune(const char *tenant, fp_error *err);

/* Removes all of a tenant whose sandboxes are gone. */
int fp_cache_forget_tenant(const char *tenant, fp_error *err);
