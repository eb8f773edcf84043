/* The gate's part for tenants: what they may call and pass, and whether they have room. */
#pragma once

#include "core/tool.h"

/* By role and tenant. A policy may still refuse the call. */
bool fp_caller_may_call(const fp_caller *caller, const fp_tool *tool);
bool fp_caller_may_pass(const fp_caller *caller, const fp_tool *tool, const fp_arg *arg);

/* The JSON Schema of the arguments that it may pass. */
json_t *fp_caller_schema(const fp_caller *caller, const fp_tool *tool);

/* The role that policies judge it in: a tenant's ceiling binds its operator like an agent. */
fp_role fp_caller_judged_as(const fp_caller *caller, const fp_tool *tool);

/* Whether a tenant's ceiling names an operator's tool in `tools.deny`. No other policy binds one.
 */
bool fp_ceiling_denies(const fp_call *call, const fp_tool *tool);

/* Refuses a tenant's valid call if that is so, it is the administrator's, or there is no room. */
int fp_tenancy_check(const fp_call *call, fp_error *err);
