/* The requests that are answered at once. */
#pragma once

#include "fronts/mcp/peer.h"

json_t *fp_mcp_answer(fp_mcp_peer *peer, const fp_mcp_message *request);
