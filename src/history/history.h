/*
 * Each sandbox's steps, and the layers that they left. Layers form a tree: each lies on its parent,
 * and a step's head is the layer that was on top after it. Call with the sandbox held.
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
    bool replaces_all;  /* that layer, or none, stands in for every earlier one */
} fp_step;

/* Gives the step's number, from 1. */
int fp_history_append(const fp_id *sandbox, const fp_step *step, int64_t *number, fp_error *err);

/* The fp_id of the layers to mount now, oldest first. They stay on disk until the array is freed.
 */
GArray *fp_history_layers(const fp_id *sandbox, fp_error *err);

/* Adds `steps`, and the latest step's `command` and `exit_code`, to an object. */
int fp_history_describe(const fp_id *sandbox, json_t *object, fp_error *err);

/* Frees the layers that nothing refers to any more, as after a sandbox's row has been deleted. */
void fp_history_collect(void);

/* The same for folders that a server which died left unrecorded. Call before any sandbox runs. */
void fp_history_sweep(void);
