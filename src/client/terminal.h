/* The caller's terminal, while a command has a pseudo-terminal of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/terminal.h"

const fp_terminal *fp_terminal_describe(void);

/* Whether keys go to the command as they are typed: both stdin and stdout are the terminal. */
bool fp_terminal_is_interactive(void);

/* Whether typing is meant for the command: not in the background, nor while a pager has the keys.
 */
bool fp_terminal_is_ours(void);

/* Turns interactive, and says so, when a command such as `less` at the end of a pipe wants keys. */
bool fp_terminal_follow(int master);

/* In raw mode Ctrl-C signals nobody on this side, so it is noticed among the keys. */
void fp_terminal_note_keys(const char *keys, size_t count);
bool fp_terminal_saw_interrupt(void);

/* Raw mode if interactive, and back. */
void fp_terminal_take(void);
void fp_terminal_restore(void);

/* Safe in a signal handler. */
void fp_terminal_copy_size(int master);
