/* The tools that a skill declares, as forkpen's tools and rules. It can only take tools away. */
#pragma once

#include "policy/policy.h"

typedef struct {
    bool lists_tools;        /* else it has all that it does not disallow */
    GStrv tools, disallowed; /* as declared, such as "Read" and "Bash(git log:*)"; or NULL */
} fp_grant;

static inline bool fp_grant_limits(const fp_grant *grant)
{
    return grant->lists_tools || (grant->disallowed && *grant->disallowed);
}

bool fp_grant_has(const fp_grant *grant, const char *tool);

/*
 * For a tool that it has: a new reference to a policy that allows just what is in the declared
 * scopes. Any other verdict of that policy is a refusal.
 */
const fp_policy *fp_grant_rules(const fp_grant *grant, const char *tool, fp_error *err);

/* The hosts of `WebFetch(domain:HOST)`, as patterns; NULL if the tool is not held to any. */
GStrv fp_grant_hosts(const fp_grant *grant, const char *tool);

/* Whether a declared entry gives this tool. */
bool fp_grant_entry_gives(const char *entry, const char *tool);

/* Fails if a scope makes no rule. */
int fp_grant_check(const fp_grant *grant, fp_error *err);
