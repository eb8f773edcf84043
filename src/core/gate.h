/*
 * What stands between a valid call and its tool: the caller's scope, the policies in force, and the
 * operator's consent. It knows of a tool only what that declares.
 */
#pragma once

#include "core/tool.h"

/* Runs the tool if it may run. A `sandbox` argument reaches it as an id. */
int fp_gate_pass(fp_call *call, fp_error *err);

/* What the policies of this call say of a tool, whatever its arguments. */
fp_verdict fp_gate_tool_verdict(const fp_call *call, const fp_tool *tool);
