#include "fronts/http/routes.h"

#include "fronts/e2b/routes.h"
#include "fronts/fusion/route.h"
#include "fronts/mcp/http.h"

/* clang-format off */
const fp_http_route *const fp_http_routes[] = {
    /* First, so that no other route answers under a name that belongs to a sandbox. */
    &fp_route_e2b_port,
    &fp_route_e2b_input,
    &fp_route_e2b_upload,
    &fp_route_e2b_inside,
    &fp_route_e2b_control,
    &fp_route_fusion,
    &fp_route_call,
    &fp_route_events,
    &fp_route_download,
    &fp_route_upload,
    &fp_route_link,
    &fp_route_health,
    &fp_route_metrics,
    &fp_route_openapi,
    &fp_mcp_route,
    &fp_route_page,
    &fp_route_page_parts,
    NULL,
};
/* clang-format on */
