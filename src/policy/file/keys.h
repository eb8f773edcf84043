/* The keys of a policy file. One table reads them and describes them. */
#pragma once

#include "policy/policy.h"

#define FP_EMPTY_POLICY "there are no settings; for the defaults write `preset: default`"

/* Fills a policy that holds the defaults from its `text`. */
int fp_keys_read(fp_policy *policy, fp_error *err);

json_t *fp_keys_describe(const fp_policy *policy);
