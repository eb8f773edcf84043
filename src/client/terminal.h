/* The caller's terminal, while a command has a pseudo-terminal of its own. */
#pragma once

#include <stdbool.h>

#include "base/terminal.h"

const fp_terminal *fp_terminal_describe(void);

/* Whether keys go to the command as they are typed: both stdin and stdout are the terminal. */
bool fp_terminal_is_interactive(void);

/* Whether reading the terminal would not stop this process. */
bool fp_terminal_in_foreground(void);

/* Raw mode if interactive, and back. */
void fp_terminal_take(void);
void fp_terminal_restore(void);

/* Safe in a signal handler. */
void fp_terminal_copy_size(int master);
