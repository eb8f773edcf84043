/*
 * Feeds the caller's stdin to the command. What the command does not read stays in the caller's
 * file or pipe, as it would outside, so `while read line; do forkpen run ...; done` works.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>

/* `to` is a pipe, or else the master of a pseudo-terminal. */
void fp_input_start(int to, bool is_terminal);

/* What to wait for; the descriptor is negative when there is nothing. */
struct pollfd fp_input_awaited(void);
void fp_input_advance(void);

/* Call once the command has ended. */
void fp_input_finish(void);
