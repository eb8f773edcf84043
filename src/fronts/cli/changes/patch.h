/* For the commands whose tool reports a patch. */
#pragma once

#include "fronts/cli/command.h"

extern const fp_option fp_patch_flags[];

/* Calls the tool, and prints what those options ask for. Returns the exit status. */
int fp_cli_print_patch(fp_invocation *cli);

/* Calls a tool that streams any bytes to stdout, which a terminal gets escaped. */
json_t *fp_cli_call_streamed(fp_invocation *cli);

void fp_cli_print_notes(const fp_invocation *cli, const json_t *result);
