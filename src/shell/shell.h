/* A sandbox's persistent bash, from the server's side. Its keeper is in isolate/shell. */
#pragma once

#include "live/command/command.h"

typedef struct fp_shell_call fp_shell_call;

/*
 * Makes `program`, which has all but its arguments, run the script in the shell. Call during the
 * caller's turn, with the sandbox held and visited. The program borrows from the result.
 */
fp_shell_call *fp_shell_call_begin(fp_live *live, const char *script, fp_program *program,
                                   fp_error *err);

/*
 * Call with no sandbox held, once the program has run. Saves the shell's state, and adds to the
 * outcome's message what else became of the shell.
 */
void fp_shell_call_conclude(fp_shell_call *call, const fp_program *program, fp_outcome *outcome);

void fp_shell_call_free(fp_shell_call *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_shell_call, fp_shell_call_free)

/* Makes `program` a bash of its own for a terminal, which starts from the saved state. */
void fp_shell_make_interactive(const fp_live *live, fp_program *program);
