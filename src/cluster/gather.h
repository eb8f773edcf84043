/* Lists and totals that cover the cluster. */
#pragma once

#include "core/tool.h"

/*
 * If the call is for such a one, adds the other members' parts to its result. Those that do not
 * answer are named in `unreachable`.
 */
int fp_gather(fp_call *call, fp_error *err);
