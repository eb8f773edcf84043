/*
 * The certificate authority that lets the proxy read a sandbox's requests to the hosts of its
 * secrets. It is made on first use, lives in the server's memory alone, and ends with the server.
 */
#pragma once

#include "base/error.h"
#include "net/io/stream.h"
#include "policy/destination.h"

/* PEM for a sandbox to trust: this authority, then the system's. It lasts for ever. */
const char *fp_authority_bundle(fp_error *err);

/* Shakes hands with a client as `host`, and agrees to HTTP/1.1 only. */
int fp_authority_accept(fp_stream *client, const fp_destination *host, fp_error *err);
