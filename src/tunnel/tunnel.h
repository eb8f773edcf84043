/*
 * Carries unix sockets over one byte stream, together with the descriptors that are sent on them.
 * For each socket, pipe, terminal or file that the near end passes, the far end makes one of its
 * own, passes that on, and the two are joined by a channel. Each channel has its own window, so a
 * reader that stalls holds up no other.
 *
 * The sockets speak base/wire.h. What was written to a descriptor before a message on the socket
 * that brought it also arrives before: a command's output precedes the report of its end.
 *
 * Only the near end opens channels, and it takes the far end for hostile.
 */
#pragma once

#include <stdbool.h>

#include "tunnel/protocol.h"

enum {
    FP_TUNNEL_OPEN,
    FP_TUNNEL_CLOSED,
    FP_TUNNEL_GARBLED,
};

/*
 * Takes over `lines`, and runs until the stream ends; `in` and `out` may be one descriptor. The far
 * end passes no `state`. At the near end it is set, atomically, before any channel is closed.
 */
void fp_tunnel_run(int in, int out, const int lines[FP_LINE_COUNT], int *state);

/*
 * Call before sending a pseudo-terminal's slave, and before anybody writes to its master. Its modes
 * go to the far terminal, and this one only passes bytes. Returns -1 with errno set.
 */
int fp_tunnel_prepare_terminal(int master, int slave);
