/* How often each sandbox has gone over each limit. One that `run` has not saved has no record. */
#pragma once

#include "base/id.h"
#include "limits/limits.h"

typedef struct {
    fp_limit limit;
    bool soft;
    double used;
} fp_breach;

/* Counts a violation. Returns how many there have been, or 0 if that is not recorded. */
int64_t fp_breach_note(const fp_id *sandbox, const fp_breach *breach);

/* Counts an action on the latest violation. */
void fp_breach_note_action(const fp_id *sandbox, const fp_breach *breach);

/* An array, latest first. */
json_t *fp_breaches_describe(const fp_id *sandbox, fp_error *err);
