#include "fronts/http/routes.h"

#include "fronts/mcp/http.h"

/* clang-format off */
const fp_http_route *const fp_http_routes[] = {
    &fp_route_call,
    &fp_route_events,
    &fp_route_download,
    &fp_route_upload,
    &fp_route_health,
    &fp_route_metrics,
    &fp_route_openapi,
    &fp_mcp_route,
    &fp_route_page,
    &fp_route_page_parts,
    NULL,
};
/* clang-format on */
