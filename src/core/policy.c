#include "core/policy.h"

json_t *fp_policy_describe(void)
{
    return json_pack("{ss}", "preset", "default");
}
