/*
 * A member has two listeners. The public one passes a request for a sandbox to its owner. The other
 * is for members alone, and passes none on. These are their `admit`: see fp_listener_request.
 */
#pragma once

#include "fronts/http/route.h"

unsigned fp_door_public(fp_http_request *request, fp_http_admission *as_usual, fp_error *err);
unsigned fp_door_members(fp_http_request *request, fp_http_admission *as_usual, fp_error *err);

/* What members say to each other, and the events of them all. */
extern const fp_http_route fp_route_member_messages, fp_route_cluster_events;
