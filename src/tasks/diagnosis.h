/* Why a step failed, as far as forkpen can tell without a model. */
#pragma once

#include "base/json.h"

/* NULL if it did not fail; else {kind, message}, and perhaps `fix`. */
json_t *fp_diagnose(const json_t *step, const json_t *envelope);
