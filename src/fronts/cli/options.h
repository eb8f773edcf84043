/* What the commands that make a sandbox, or run something in one, have in common. */
#pragma once

#include "fronts/cli/command.h"

extern const fp_option fp_sandbox_flags[];

/* Sets the `project` argument to the caller's folder, unless --empty. Says why if it cannot. */
int fp_cli_choose_project(fp_invocation *cli);

/* Shows on stderr what a pull or a build says during the next calls. */
void fp_cli_listen(fp_invocation *cli);

/* Calls the tool with the caller's streams, unless --json. Gives the result, or NULL. */
json_t *fp_cli_call_attached(fp_invocation *cli);

/* Prints what forkpen has to say of a command's result, and returns the exit status. */
int fp_cli_conclude(const fp_invocation *cli, json_t *result);
