/* A request for approval as a person reads it, and the question put to them at their terminal. */
#pragma once

#include "fronts/cli/command.h"

/* `request` is from `approval_show`. All that came from a caller or a sandbox is escaped. */
void fp_request_print(FILE *out, json_t *request);

typedef struct {
    fp_asker asker; /* first, so that its method can find the rest */
    fp_invocation *cli;
} fp_terminal_asker;

/* Has the invocation's calls ask, if its stderr is a terminal. `room` must outlast them. */
void fp_cli_ask_at_terminal(fp_invocation *cli, fp_terminal_asker *room);
