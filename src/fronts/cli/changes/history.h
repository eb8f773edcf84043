/* What the commands for steps and for snapshots share. */
#pragma once

#include "fronts/cli/command.h"

/* Sets `sandbox` from the first operand, and returns what follows its `@`, or NULL. */
const char *fp_cli_take_point(fp_invocation *cli);

/* Sets `step`, if the word is a number. */
bool fp_cli_set_step(fp_invocation *cli, const char *word);

/* Says what an undo or a restore did. */
void fp_cli_print_move(const fp_invocation *cli, json_t *result);
