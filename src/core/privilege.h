/* Holds a call to the tools that a skill declares, beside what the policies say. */
#pragma once

#include "core/target.h"

/*
 * A sandbox's skill binds whoever works in that sandbox. An agent that was given the sandbox is
 * bound in all that it calls.
 */
bool fp_skill_permits(const fp_call *call, const fp_tool *tool);

/* Checks the arguments too. `*rules` gets a reference that must outlast the call, or stays NULL. */
int fp_skill_judge(fp_call *call, const fp_target *target, const fp_policy **rules, fp_error *err);
