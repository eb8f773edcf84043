/* For commands that run until they are interrupted. */
#pragma once

#include "fronts/cli/command.h"
#include "fronts/http/listener.h"

/* From now on the client passes its signals to the command, and does not die of them. */
void fp_cli_catch_signals(fp_invocation *cli);

/* Returns the signal that asks it to end; or 0 if the client has gone or the server is stopping. */
int fp_cli_await_interrupt(fp_invocation *cli);
