/* Keeps what a tenant wrote from leading the server to its own machine or network. */
#pragma once

#include "base/http_client.h"
#include "policy/destination.h"
#include "services/service.h"

int fp_service_check_address(const fp_service *service, const fp_address *address, fp_error *err);

/* Of fp_address, all of which the service may reach. Connect to one of these, not to the name. */
GArray *fp_service_resolve(const fp_service *service, const fp_destination *to, fp_error *err);

/* Before a URL is used, be it a setting or part of an answer. A tenant's must also be https. */
int fp_service_check_url(const fp_service *service, const char *url, fp_error *err);

/* For each request's `may_connect`, since a name may resolve differently the next time. */
fp_address_filter *fp_service_filter(const fp_service *service);
