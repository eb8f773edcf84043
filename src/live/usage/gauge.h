/* What mounted sandboxes are using now. Safe on any thread that holds no lock of theirs. */
#pragma once

#include "live/live.h"

typedef struct {
    gint64 at;
    double cpu_time_s;
    fp_amounts used;
    int64_t unrecorded_disk; /* the part of `used.disk` that no layer holds yet */
} fp_sample;

/* Replaces an earlier sample, or a zeroed one, which gives no `cpus`. False if nothing runs. */
bool fp_gauge_sample(fp_live *live, fp_sample *sample);

/*
 * From the text of an id to an fp_sample, for each sandbox in which something runs, or for `only`
 * that one. If there is any, this takes a quarter of a second.
 */
GHashTable *fp_gauge_sample_all(const fp_id *only);

/* The same for a tenant's sandboxes, or with NULL for all. */
GHashTable *fp_gauge_sample_tenant(const char *tenant);

/* The sandbox of a `run` is not among those that stay mounted. It is borrowed until hidden. */
void fp_gauge_show_run(fp_live *live);
void fp_gauge_hide_run(fp_live *live);
