/* What the policies in force say of a call's commands and paths. */
#pragma once

#include "core/target.h"

typedef struct {
    fp_verdict verdict;
    char *why;     /* the strictest reason, unless it is allowed */
    json_t *rules; /* that an "always" answer would store */
    bool only_once;
} fp_ruling;

void fp_ruling_clear(fp_ruling *ruling);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_ruling, fp_ruling_clear)

/* Makes the ruling as strict as this policy has it. */
void fp_rule_on_call(fp_ruling *ruling, const fp_policy *policy, const fp_call *call,
                     const fp_target *target);

/* Why the policy does not simply allow it, whatever was approved before; or NULL if it does. */
char *fp_objection_to_call(const fp_policy *policy, const fp_call *call, const fp_target *target);

/* Allow, ask or deny, by the tool's name and family. */
fp_verdict fp_rule_on_tool(const fp_policy *policy, fp_role role, const fp_tool *tool);
