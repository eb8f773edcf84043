#pragma once

#include "core/tool.h"
#include "sandbox/sandbox.h"

/*
 * A new sandbox, held and ready, with the files and options of the snapshot in the call's `from`.
 * The call may add variables and set limits.
 */
fp_sandbox *fp_create_from_snapshot(const fp_call *call, fp_error *err);
