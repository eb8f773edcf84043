/*
 * Drops the oldest rows. Each chain that loses some gains a row that names the last of them, which
 * is how `verify` tells this from a removal.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define FP_RETENTION_ENTRY "{\"dropped_hash\":\""

/* 0 for no limit. */
typedef struct {
    double age_s;
    int64_t rows;
} fp_retention;

int fp_retention_get(fp_retention *retention, fp_error *err);
int fp_retention_set(fp_retention retention, fp_error *err);

/* Works for a moment at most, and returns whether more is due, or -1. */
int fp_retention_enforce(fp_retention retention, fp_error *err);

/* No row is dropped until the result is freed. */
GRWLockReaderLocker *fp_retention_pause(void);
