/* Forking a sandbox, and moving it to another state. Only files take part, never processes. */
#pragma once

#include "history/history.h"
#include "history/snapshots.h"
#include "sandbox/sandbox.h"

/* Fails unless it has started, and so has a history. */
int fp_sandbox_require_started(const fp_sandbox *sandbox, fp_error *err);

/*
 * Fails once if a power cut has put it back to an earlier step, so that nobody goes on believing
 * that the later ones are there.
 */
int fp_sandbox_admit_loss(fp_sandbox *held, fp_error *err);

/* Holds one that has started, with all that its processes have written so far recorded. */
fp_sandbox *fp_sandbox_hold_settled(const char *name_or_id, fp_error *err);

/* The same with its history left as it is. */
fp_sandbox *fp_sandbox_hold_started(const char *name_or_id, fp_error *err);

/* What a fork begins with. */
typedef struct {
    char *command; /* says where it comes from */
    int64_t step;
    GArray *layers;
    fp_id forked; /* whose shell it takes after; empty for none */
} fp_origin;

void fp_origin_clear(fp_origin *origin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_origin, fp_origin_clear)

/* `at` is a step or snapshot, or NULL for the sandbox as it is now. */
int fp_origin_find(fp_sandbox *held, const char *at, fp_origin *origin, fp_error *err);
int fp_origin_of_snapshot(const fp_snapshot *snapshot, const fp_settings *settings,
                          fp_origin *origin, fp_error *err);

/* A new sandbox, held and ready. */
fp_sandbox *fp_sandbox_new_from(const fp_origin *origin, const fp_sandbox_spec *spec,
                                fp_error *err);

/*
 * A new sandbox, held and ready, that begins with the state of `held` at a step or snapshot, or if
 * `at` is NULL as it is now. It shares the settings of `held` unless `spec` has its own.
 */
fp_sandbox *fp_sandbox_fork(fp_sandbox *held, const char *at, const fp_sandbox_spec *spec,
                            fp_error *err);

/*
 * Gives `held` the files that its fork has now, as `step`, and ends what runs in `held`. It is a
 * conflict if the files of `held` have changed since the fork. `fork` is a record from
 * fp_sandbox_find, and may be removed afterwards. Returns whether anything was running, or -1.
 */
int fp_sandbox_adopt(fp_sandbox *held, const fp_sandbox *fork, const fp_step *step, int64_t *number,
                     fp_error *err);

typedef struct {
    int64_t step;   /* that records the move */
    int64_t target; /* that was undone */
    bool ended_processes;
    bool crossed_apply; /* what was applied since stays on the host */
} fp_move_result;

/* Goes back to just before a step, or if that is 0 before the one that fp_steps_find_undoable
 * gives.
 */
int fp_sandbox_undo(fp_sandbox *held, int64_t step, fp_move_result *result, fp_error *err);

/* The snapshot may be another sandbox's, if that saw the same project in the same way. */
int fp_sandbox_restore(fp_sandbox *held, const fp_snapshot *snapshot, fp_move_result *result,
                       fp_error *err);
