/* A sandbox's applies that no revert has taken back. */
#pragma once

#include "store/apply/receipt.h"

typedef struct {
    int64_t number, time_us; /* of the apply's own step */
    fp_id layer;
} fp_past_apply;

/* As fp_past_apply, oldest first. */
GArray *fp_applies_in_force(const fp_id *sandbox, fp_error *err);

/*
 * Its receipt, ready for use while `*layers`, which the caller frees, keeps the files that it
 * names.
 */
fp_receipt *fp_past_apply_open(const fp_id *sandbox, const fp_past_apply *apply, GArray **layers,
                               fp_error *err);

/*
 * The revision holds the state after `step`. This bases it on what has since been applied of that
 * state and of earlier ones.
 */
int fp_applies_take_in(const fp_id *sandbox, int64_t step, fp_revision *revision, fp_error *err);
