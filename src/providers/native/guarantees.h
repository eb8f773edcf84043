#pragma once

#include "base/json.h"

/* What a native sandbox guarantees, for `manifest`. A sandbox that lacks any of it does not start.
 */
json_t *fp_native_guarantees(void);
