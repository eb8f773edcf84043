/* Shows the events of a rollout on stderr: a bar on a terminal, and each malformed task anywhere.
 */
#pragma once

#include "fronts/cli/command.h"

/* For the caller's `stream`. Closing it clears the bar. */
FILE *fp_cli_open_progress(const fp_invocation *cli);
