/* Calls to one sandbox's shell run one at a time, in the order in which they came. */
#pragma once

#include "base/error.h"
#include "base/id.h"

typedef struct fp_turn fp_turn;

/*
 * Call with no sandbox held. Fails if `connection` hangs up meanwhile. Unless `deadline` is 0 it
 * also fails then, or at once if a job has the turn.
 */
fp_turn *fp_turn_await(const fp_id *sandbox, int connection, gint64 deadline, fp_error *err);
void fp_turn_pass_to_job(fp_turn *turn, const char *job_id);
void fp_turn_end(fp_turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_turn, fp_turn_end)
