/* E2B's API: its control plane, and what its SDKs expect to find inside a sandbox. */
#pragma once

#include "fronts/http/route.h"

extern const fp_http_route fp_route_e2b_control;
extern const fp_http_route fp_route_e2b_input;
extern const fp_http_route fp_route_e2b_inside;
extern const fp_http_route fp_route_e2b_port;
extern const fp_http_route fp_route_e2b_upload;
