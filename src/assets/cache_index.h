/* The cache's rows, and which of its folders may go. To change any, take the cache's lock. */
#pragma once

#include "assets/cache.h"

typedef struct {
    fp_id key;
    char *tenant, *label;
    int64_t bytes, used_us;
    bool in_use;
} fp_cache_row;

/* Of fp_cache_row, the least recently used first. */
GArray *fp_cache_rows(fp_error *err);

/* Whether it is there; if so, it counts as used now. */
bool fp_cache_touch(const fp_id *key);

/* Moves scratch/`built` into the cache. */
int fp_cache_admit(const fp_cache_order *order, const fp_id *built, int64_t bytes, fp_error *err);

/* Moves a folder to scratch/ and appends its name there to `trash`, an array of fp_id. */
int fp_cache_evict(const fp_id *key, GArray *trash, fp_error *err);
