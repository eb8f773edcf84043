/* Sockets in a sandbox's network namespace, which its init makes on request. Safe on any thread. */
#pragma once

#include <stdint.h>

#include "net/io/stream.h"
#include "policy/destination.h"

typedef struct {
    GMutex lock;
    int channel; /* -1 if the sandbox is not mounted */
    uint64_t namespace_cookie;
    uint32_t serial;
} fp_inside;

/* Takes over the channel. `trusted` is a socket that init made before any command ran. */
void fp_inside_attach(fp_inside *inside, int channel, int trusted);

/* A TCP socket that could be bound or connected to the address; or -1 with errno set. */
int fp_inside_socket(fp_inside *inside, const fp_address *address);

/* Connects to a port of the sandbox's loopback; or NULL with errno set. */
fp_stream *fp_inside_connect(fp_inside *inside, const fp_destination *to,
                             const fp_patience *patience);
