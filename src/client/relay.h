/* Stands between the caller and a command: streams, signals and the terminal. */
#pragma once

#include "client/dial.h"

/*
 * Relays the streams that `*message` carries until the server says something else, which then
 * replaces `*message`. Returns -1 if the server has gone. All output is written either way.
 */
int fp_relay(fp_conversation *talk, fp_message *message);

/* Writes everything, also to a descriptor that the caller left non-blocking. */
int fp_relay_write(int fd, const char *data, size_t size);
