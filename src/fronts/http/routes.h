/* The routes of this folder; routes.c lists them. */
#pragma once

#include "fronts/http/route.h"

extern const fp_http_route fp_route_call;
extern const fp_http_route fp_route_download;
extern const fp_http_route fp_route_events;
extern const fp_http_route fp_route_health;
extern const fp_http_route fp_route_link;
extern const fp_http_route fp_route_metrics;
extern const fp_http_route fp_route_openapi;
extern const fp_http_route fp_route_upload;

/* In fronts/dashboard. */
extern const fp_http_route fp_route_page, fp_route_page_parts;
