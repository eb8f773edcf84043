/* Passes the caller's signals to the command, and the command's fate back to the caller's shell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `master` is the command's pseudo-terminal, or -1. */
void fp_signals_forward(int server, int master);

/* Whether one that usually ends a program has been passed on. */
bool fp_signals_asked_to_end(void);

/* The command was stopped by this signal. */
void fp_signals_follow_stop(int32_t number);

/* A shell ends a script or a loop only if its child died of Ctrl-C; exiting with 130 is not enough.
 */
void fp_signals_follow_exit(int status);
