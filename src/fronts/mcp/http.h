/* The Streamable HTTP transport. */
#pragma once

#include "fronts/http/route.h"

extern const fp_http_route fp_mcp_route;
