/* The providers on other machines. Their settings are the request's `service`. */
#pragma once

#include "providers/kinds.h"
#include "services/kinds.h"

extern const fp_provider fp_provider_ssh, fp_provider_e2b, fp_provider_aws;
