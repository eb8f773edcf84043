/* The judgement on one command or one file. */
#pragma once

#include "policy/judge.h"
#include "policy/rules/rules.h"
#include "policy/shell/script.h"

typedef struct {
    fp_verdict verdict;
    const char *why;     /* static, and followed by the rule if there is one */
    const fp_rule *rule; /* or NULL */
    bool is_final;       /* it comes before stored approvals */
} fp_finding;

/* commands.c */
fp_finding fp_find_unmatched(const fp_judge *judge);
fp_finding fp_find_for_command(const fp_judge *judge, const fp_action *command);
bool fp_command_matters(const fp_action *command); /* most lone assignments do not */

typedef struct {
    const char *path; /* canonical; NULL if the text does not tell */
    bool writes;
    const char *tool; /* NULL for a redirection */
} fp_access;

/* paths.c */
fp_finding fp_find_for_file(const fp_judge *judge, fp_access access);
char *fp_judge_resolve(const fp_judge *judge, const char *path);
const char *fp_path_below(const char *path, const char *folder); /* the rest of it, or NULL */

/* hazards.c: the defaults where nothing isolates. They allow what they do not know. */
fp_finding fp_find_hazard(const fp_judge *judge, fp_words words);
bool fp_is_block_device(const char *path);
