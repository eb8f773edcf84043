/* SandboxFusion's `POST /run_code`. */
#pragma once

#include "fronts/http/route.h"

extern const fp_http_route fp_route_fusion;
