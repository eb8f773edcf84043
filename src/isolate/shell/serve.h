/*
 * The keeper of a sandbox's persistent bash. It runs inside the sandbox, starts the shell whenever
 * there is none, and answers each call as another keeper answers for a command.
 */
#pragma once

#include "base/wire.h"

/* Returns once the server has gone, and all that the shell left running has ended. */
void fp_shell_serve(int children, fp_message *first_call);
