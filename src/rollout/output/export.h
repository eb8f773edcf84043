/* Records as trainers read them, one JSON document a line. */
#pragma once

#include "rollout/output/record.h"

extern const char *const fp_export_formats[];

typedef struct {
    const char *format;
    double min_reward, max_reward; /* infinite for none; either leaves out what has no reward */
    bool unique; /* one record for each id, and if possible one that did not fail */
    FILE *out;
} fp_export;

/* `runs` are fp_reference. Returns how many lines it wrote. */
int64_t fp_trajectories_export(const fp_export *request, const GArray *runs, fp_error *err);
