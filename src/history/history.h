/*
 * Each sandbox's steps, and the layers that they left. Layers form a tree: each lies on its parent,
 * and a step's head is the layer that was on top after it. Steps count from 1; a sandbox that did
 * not begin with the host's files has a step 0 for what it began with. Whatever adds a step is
 * called with the sandbox held.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/json.h"
#include "store/layer.h"

typedef struct {
    const char *tool;
    const char *command; /* holds no secret */
    int exit_code;
    bool overlapped;    /* other processes were running, and may have made some of its changes */
    const fp_id *layer; /* sealed; NULL if it wrote nothing */
    /* That layer, or none, stands in for every earlier one except a frozen project's import. */
    bool replaces_all;
    /* If set, the layers that it lies on in place of the sandbox's own. */
    const GArray *over;
    const int64_t *returns_to; /* the earlier step whose state that is, or NULL */
} fp_step;

/* Hears of every step that is recorded from now on. Set it once, before any is. */
void fp_history_observe(void (*observer)(const fp_id *sandbox, const fp_step *step,
                                         int64_t number));

/* Gives the step's number, from 1. */
int fp_history_append(const fp_id *sandbox, const fp_step *step, int64_t *number, fp_error *err);

/* Adds step 0. Without `over`, its layer is the import of a frozen project. */
int fp_history_begin(const fp_id *sandbox, const fp_step *step, fp_error *err);

/* The fp_id of the layers to mount now, oldest first. They stay on disk until the array is freed.
 */
GArray *fp_history_layers(const fp_id *sandbox, fp_error *err);

/* The same after a step. One that it does not have, or lost in a power cut, is not_found. */
GArray *fp_history_layers_after(const fp_id *sandbox, int64_t step, fp_error *err);

/*
 * The same for what follows the `@` in `N@STEP` or `N@SNAPSHOT`; NULL means now. `*step` gets the
 * number of the step whose state that is.
 */
GArray *fp_history_layers_at(const fp_id *sandbox, const char *at, int64_t *step, fp_error *err);

/* The latest step's number, 0 if there is none, or -1. */
int64_t fp_history_length(const fp_id *sandbox, fp_error *err);

/* Fails as not_found for a step past that. */
int fp_history_refuse_step(const fp_id *sandbox, int64_t step, fp_error *err);

/* Whether two such arrays are one state. Squashing may have changed all but their last layers. */
bool fp_history_same_state(const GArray *a, const GArray *b);

/* Adds `steps`, the latest step's `command` and `exit_code`, and step 0's command as `origin`. */
int fp_history_describe(const fp_id *sandbox, json_t *object, fp_error *err);

/*
 * Has another thread free the layers that nothing refers to any more, as after a sandbox's row has
 * been deleted.
 */
void fp_history_collect(void);

/* Frees what a server that died left behind. Call before any sandbox runs. */
void fp_history_sweep(void);
