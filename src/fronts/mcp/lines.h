/* The stdio transport: one message a line, on descriptors that the `forkpen` program lent. */
#pragma once

#include "fronts/mcp/peer.h"

/*
 * Serves until the input has ended and its calls are answered. They are cancelled instead if
 * the output or the agent's `connection` hangs up, or if the server stops, which is a failure.
 */
int fp_mcp_serve_stdio(const fp_mcp_service *service, int input, int output, fp_error *err);
