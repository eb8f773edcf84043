/* Requests whose approval does the work itself: an agent's change to the host, and a review. */
#pragma once

#include "core/consent.h"

/* Turns the call into a request that shows what its tool proposes. */
int fp_effect_propose(fp_petition *petition, fp_error *err);

/* Whether a call can be run in a fork, and judged by what it did there. */
bool fp_effect_can_review(const fp_petition *petition);

/* Runs the call in a fork with no network, and turns what came of it into a request. */
int fp_effect_review(fp_petition *petition, fp_error *err);

/*
 * For the operator's `approving` call: carries a request's effect out, and adds its `result`, which
 * the call that asked will get.
 */
int fp_effect_carry_out(fp_call *approving, json_t *effect, fp_error *err);

/* Frees at once what a request held, now that it has been answered. */
void fp_effect_release(json_t *effect);
