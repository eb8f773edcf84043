/* Turns what a mounted sandbox has written into steps of its history. */
#pragma once

#include "history/history.h"
#include "live/live.h"

typedef struct {
    int64_t number;  /* 0 if no step was recorded */
    GArray *changed; /* of fp_changed_path, or NULL */
} fp_step_result;

void fp_step_result_clear(fp_step_result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_step_result, fp_step_result_clear)

/* Whether it holds anything that is not yet in a step, or may. */
bool fp_live_may_have_written(fp_live *live);

/* Seals the layer of a killed sandbox in place. Returns what fp_layer_seal does. */
int fp_live_seal(fp_live *live, const fp_sandbox *held, GArray **changed, fp_error *err);

/* The same for one that is away, whose changes are first copied into `layer`. */
int fp_live_seal_away(fp_live *live, const fp_sandbox *held, const fp_id *layer, GArray **changed,
                      fp_error *err);

/*
 * Records a step with all that was written since the last. Without `always`, only if something was.
 * With `last` the sandbox has been killed, and writes no more.
 */
typedef struct {
    fp_step step;
    bool always, last;
} fp_recording;

int fp_live_record(fp_live *live, fp_sandbox *held, const fp_recording *recording,
                   fp_step_result *result, fp_error *err);
