/*
 * The one way to the outside. It judges the name, resolves it once, judges the addresses, connects
 * to one of those, and writes the ledger's row.
 */
#pragma once

#include "net/egress.h"
#include "net/peer.h"

typedef enum {
    FP_DIAL_TUNNEL,
    FP_DIAL_HTTP,      /* for plain requests, which an upstream proxy takes without a tunnel */
    FP_DIAL_FORWARDED, /* a tunnel to the host's loopback, and never to the sandbox's own */
} fp_dial_purpose;

fp_peer *fp_dial(fp_passage *passage, const fp_destination *to, fp_dial_purpose purpose,
                 fp_error *err);

/* Starts TLS on a tunnel, and verifies that the server is `host`. */
int fp_dial_secure(fp_passage *passage, fp_peer *peer, const char *host, fp_error *err);
