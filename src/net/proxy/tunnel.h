/* Carries a client's bytes to a peer: as they are, unless they are TLS to a secret's host. */
#pragma once

#include "net/egress.h"
#include "net/peer.h"

void fp_tunnel(fp_passage *passage, fp_stream *client, fp_peer *peer);
