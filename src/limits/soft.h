/* Soft limits: amounts that a sandbox may go over, and when to act on that. */
#pragma once

#include <stdbool.h>

#include "limits/limits.h"

/* What a sandbox has in use at one time, or may have. */
typedef struct {
    double cpus;
    int64_t memory, pids, disk;
} fp_amounts;

enum {
    FP_RESOURCE_COUNT = 4
};
extern const fp_limit fp_resources[FP_RESOURCE_COUNT];

static inline fp_amounts fp_limits_amounts(const fp_limits *limits)
{
    return (fp_amounts){ limits->cpus, limits->memory, limits->pids, limits->disk };
}

double fp_amount_of(const fp_amounts *amounts, fp_limit resource);

/* "1.5GiB", "0.5 CPUs" or "20 processes". */
char *fp_amount_describe(fp_limit resource, double amount);

typedef struct {
    fp_amounts amounts; /* zero is no limit */
    char *action;       /* one of fp_soft_actions; NULL if there is no soft limit */
    double after_s;     /* act once it has been over for this long, */
    int64_t violations; /* or each time it has gone over this many times; with neither, at once */
} fp_soft_limits;

extern const char *const fp_soft_actions[];

/* Refuses soft limits that could never be acted on. */
int fp_soft_limits_check(const fp_soft_limits *soft, const fp_limits *hard, fp_error *err);

/* One resource's time above its soft limit. Zero it to begin. */
typedef struct {
    bool over, acted;
    gint64 since;
    int64_t violations;
} fp_excursion;

/* Returns whether this is a new violation, which it counts. */
bool fp_excursion_note(fp_excursion *excursion, bool over, gint64 now);

/* Whether to act now; true at most once for each violation. */
bool fp_excursion_calls_for_action(fp_excursion *excursion, const fp_soft_limits *soft, gint64 now);
