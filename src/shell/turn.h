/* Calls to one sandbox's shell run one at a time, in the order in which they came. */
#pragma once

#include "base/error.h"
#include "base/id.h"

typedef struct fp_turn fp_turn;

/* Call with no sandbox held. Fails if `connection` hangs up meanwhile. */
fp_turn *fp_turn_await(const fp_id *sandbox, int connection, fp_error *err);
void fp_turn_end(fp_turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_turn, fp_turn_end)
