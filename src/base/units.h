/* Durations and sizes as people write them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* "500ms", "2s", "1.5m", "1h30m", "7d", or seconds with no unit. At most FP_LONGEST_DURATION_S. */
#define FP_LONGEST_DURATION_S (100 * 365 * 86400.0)
int fp_parse_duration(const char *text, double *seconds, fp_error *err);

/*
 * "512m", "1.5GB", "2GiB", or bytes with no unit. Every unit is a power of 1024, as in docker.
 * At most FP_LARGEST_SIZE, which every JSON reader holds exactly.
 */
#define FP_LARGEST_SIZE ((INT64_C(1) << 53) - 1)
int fp_parse_size(const char *text, int64_t *bytes, fp_error *err);

typedef struct {
    char text[24];
} fp_quantity;

/* Rounded for a reader: "1.2ms", "90s", "1.5GiB". The parsers accept these. */
fp_quantity fp_format_duration(double seconds);
fp_quantity fp_format_size(int64_t bytes);
