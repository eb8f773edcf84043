/* What each choice and list entry of a policy file means. */
#pragma once

#include "policy/policy.h"

typedef enum {
    /* The rule lists have their verdict's value. */
    FP_SET_ALLOW = FP_VERDICT_ALLOW,
    FP_SET_ASK = FP_VERDICT_ASK,
    FP_SET_ASK_EVERY_TIME = FP_VERDICT_ASK_EVERY_TIME,
    FP_SET_DENY = FP_VERDICT_DENY,
    FP_SET_PRESET,
    FP_SET_UNMATCHED,
    FP_SET_UNLISTED,
    FP_SET_NETWORK_ALLOW,
    FP_SET_NETWORK_DENY,
    FP_SET_TOOLS_ASK,
    FP_SET_TOOLS_DENY,
    FP_SET_PROGRAMS,
    FP_SET_HIDE,
    FP_SET_READ_ONLY,
    FP_SET_PATHS_ALLOW,
    FP_SETTINGS,
} fp_setting;

/* A policy being filled. Clearing the draft gives the policy its vectors. */
typedef struct {
    fp_policy *policy;
    GStrvBuilder *vectors[FP_SETTINGS];
} fp_draft;

void fp_draft_finish(fp_draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_draft, fp_draft_finish)

/* Adds to a list, or makes a choice, whose `text` must be valid and static. */
int fp_draft_set(fp_draft *draft, fp_setting setting, const char *text, int line, fp_error *err);

json_t *fp_setting_describe(const fp_policy *policy, fp_setting setting);
