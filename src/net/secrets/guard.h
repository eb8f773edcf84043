/* Puts a sandbox's secrets into a request, and sees to it that they stay out of the response. */
#pragma once

#include "net/egress.h"
#include "net/peer.h"

/* Whether any of the sandbox's secrets is bound to the peer; or -1. */
int fp_secrets_concern(const fp_passage *passage, const fp_peer *peer, fp_error *err);

/* The caller has verified the peer over TLS, and the request's Host names it. */
int fp_secrets_insert(fp_passage *passage, fp_peer *peer, fp_http *request, fp_error *err);
