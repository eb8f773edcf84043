#pragma once

#include "fronts/cli/command.h"

/* From stdin, or unseen from a terminal. NULL, having said why. */
GString *fp_cli_read_secret(fp_invocation *cli);

/* Removes one final line ending. */
void fp_cli_chomp(GString *text);
