/* Reads a sandbox's steps back. What one changed is worked out from the layers when it is asked. */
#pragma once

#include "store/stack.h"

/* The tool of a step that only followed the host's index. The next command would repeat it. */
#define FP_INDEX_STEP "git_index"

typedef struct {
    int64_t number, time_us;
    char *tool, *command;
    int exit_code;
    bool overlapped;
    bool undone; /* an undo or restore that is still in force went back past it */
    bool lost;   /* in a power cut */
    bool replaces_all;
} fp_logged_step;

/* Up to `limit` of them from number `first` on, as fp_logged_step. */
GArray *fp_steps_read(const fp_id *sandbox, int64_t first, int64_t limit, fp_error *err);

/* Whether the step wrote to the host, and left what the sandbox sees as it was. */
bool fp_steps_is_apply(const fp_logged_step *step);

typedef struct {
    GArray *layers[2];   /* before and after */
    fp_files *files[2];  /* NULL if both are one state */
    GArray *differences; /* in the trees, from fp_files_compare */
    bool elsewhere;      /* it changed the home folder or /tmp; doubt is true */
} fp_step_effect;

void fp_step_effect_clear(fp_step_effect *effect);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_step_effect, fp_step_effect_clear)

/*
 * `roots` has the sandbox's. With `within`, it looks only at that key and those under it, or at
 * that one file of the home folder or /tmp.
 */
int fp_steps_effect(const fp_id *sandbox, const fp_stack *roots, const fp_logged_step *step,
                    const char *within, fp_step_effect *effect, fp_error *err);

/* The latest step that changed files and is neither an undo nor undone, or -1. */
int64_t fp_steps_find_undoable(const fp_id *sandbox, const fp_stack *roots, int64_t latest,
                               fp_error *err);

/*
 * Makes the pinned layers of the state after `step` fit to go on from, by taking in the applies
 * that came later. Returns how many there were, or -1.
 */
int fp_steps_revive(const fp_id *sandbox, const fp_stack *roots, int64_t step, GArray **layers,
                    fp_error *err);
