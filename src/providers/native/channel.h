/* The server's end of a socket to forkpen-init. */
#pragma once

#include "base/error.h"
#include "base/wire.h"
#include "isolate/protocol.h"

/* A message under construction: a fixed header, then strings. */
GString *fp_channel_compose(const void *header, size_t size);
void fp_channel_add(GString *message, const char *text);

/* The next message during set-up. FAILED becomes an error that names the fix, and its cause. */
int fp_channel_await(int socket, fp_message *message, fp_failure_cause *cause, fp_error *err);
