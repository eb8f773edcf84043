/* The stdio transport: one message a line, on descriptors that the `forkpen` program lent. */
#pragma once

#include "fronts/mcp/peer.h"

/*
 * Serves until the input has ended and its calls are answered. Fails if the output breaks, the
 * agent's `connection` hangs up or the server stops; calls under way are then cancelled.
 */
int fp_mcp_serve_stdio(const fp_mcp_service *service, int input, int output, fp_error *err);
