/* Holds a new sandbox to the policy of the call that makes it. */
#pragma once

#include "core/tool.h"
#include "sandbox/settings.h"

/* `settings` are as the call asked for them, with no default limits yet. */
int fp_confine(const fp_call *call, fp_settings *settings, fp_error *err);

/* The call's `ttl_s`, or the policy's if that is shorter. */
double fp_confined_ttl(const fp_call *call);
