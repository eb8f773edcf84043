/*
 * How a password reaches sudo in a place. A *holder* reads it from its input, and listens on an
 * abstract socket. sudo runs this program as its askpass, which sends the holder its standard
 * output. The holder writes only to a pipe that root made, so a command that runs the askpass
 * itself gets nothing.
 */
#pragma once

#define FP_ASKPASS_HOLD "hold" /* `forkpen-far hold SOCKET` prints its pid when ready */
#define FP_ASKPASS_SOCKET "FORKPEN_ASKPASS" /* the variable that makes it the askpass */

enum {
    FP_LONGEST_PASSWORD = 1000 /* sudo cuts one at 1023 bytes */
};

/* These return an exit status. The holder runs until it is killed. */
int fp_askpass_hold(const char *name);
int fp_askpass_ask(const char *name);
