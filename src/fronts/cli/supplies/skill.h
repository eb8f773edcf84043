#pragma once

#include "fronts/cli/command.h"

/* Says on stderr what a result holds in `warnings` and `unknown_tools`. */
void fp_cli_warn_of_skill(const fp_invocation *cli, const json_t *result);
