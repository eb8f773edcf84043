/*
 * A run's objects in the bucket: its inputs, and each shard's log. A log is numbered parts, each of
 * whole records and written only if it is not there. So of two pods with one shard, one goes on.
 */
#pragma once

#include "rollout/output/record.h"
#include "services/service.h"

typedef struct {
    const fp_service *bucket;
    const char *run; /* its Job's name */
} fp_depot;

/* One try at listing it, which takes seconds at most. */
int fp_depot_probe(const fp_depot *depot, fp_error *err);

/* A conflict if it is there. */
int fp_depot_put(const fp_depot *depot, const char *name, int file, fp_error *err);
int fp_depot_get(const fp_depot *depot, const char *name, int file, fp_error *err);

int fp_depot_put_part(const fp_depot *depot, int64_t shard, int64_t part, const char *lines,
                      size_t size, fp_error *err);

/* `line` has no newline, and may be changed. */
typedef int fp_record_taker(void *context, const json_t *head, GString *line, fp_error *err);

/* Hands over the records of a shard's log from `*part` on, and leaves that past its end. */
int fp_depot_read_log(const fp_depot *depot, int64_t shard, int64_t *part, fp_record_taker *take,
                      void *context, fp_error *err);

/* The same for a file or a run's folder. */
int fp_take_records(const char *path, fp_record_taker *take, void *context, fp_error *err);

/* Writes to the descriptor at `context` as much of a record as says that its attempt is over. */
fp_record_taker fp_note_finished;

int fp_depot_clear(const fp_depot *depot, fp_error *err);

/* How often a shard adds to its log, so that all of them together write a few parts a second. */
static inline double fp_depot_interval_s(int64_t shards)
{
    return CLAMP((double)shards / 4, 1, 60);
}
