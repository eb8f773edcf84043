#pragma once

#include "base/json.h"

/* The policy in force, for `manifest` and each ledger row. */
json_t *fp_policy_describe(void);
