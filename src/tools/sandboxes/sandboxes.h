#pragma once

#include "sandbox/sandbox.h"

/* A sandbox as `sandbox_list` gives it. */
json_t *fp_sandbox_describe(const fp_sandbox *sandbox);
