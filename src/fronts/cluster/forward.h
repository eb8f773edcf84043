/* Has another member answer a request, in place of its route. */
#pragma once

#include "fronts/http/route.h"

#define FP_PROBE_HEADER "Forkpen-Probe"

/* Asks whether it would, before any of the body is spent. Gives its status and its words, or -1. */
long fp_forward_probe(const fp_http_request *request, const json_t *member, fp_error *err);

int fp_forward(fp_http_request *request, const json_t *member, fp_error *err);
