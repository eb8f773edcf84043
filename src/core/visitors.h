/*
 * An agent can be given a sandbox whose policy is looser than its own. What it starts there must
 * not get round its policy by calling tools from inside, so that policy is remembered for as long
 * as any process could be left. Safe on any thread.
 */
#pragma once

#include "base/id.h"
#include "policy/policy.h"

void fp_visitors_note(const fp_id *sandbox, const fp_policy *policy);

/* A new reference to what was noted, or else to `own`. NULL if there were several. */
const fp_policy *fp_visitors_policy(const fp_id *sandbox, const fp_policy *own, fp_error *err);
