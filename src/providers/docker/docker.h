#pragma once

#include "providers/provider.h"

extern const fp_provider fp_provider_docker;
