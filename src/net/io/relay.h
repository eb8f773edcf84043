/* Moves bytes between streams that have no TLS, through the kernel alone once they come in bulk. */
#pragma once

#include <stdint.h>

#include "net/io/stream.h"

/* Both ways, until both have ended. If either fails, both are reset. */
void fp_relay_tunnel(fp_stream *one, fp_stream *other);

/* Exactly `size` bytes, one way. Returns -1 with errno set. */
int fp_relay_exactly(fp_stream *from, fp_stream *to, uint64_t size);
