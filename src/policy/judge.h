/* What a policy says of a script, a command or a file. Nothing here runs anything. */
#pragma once

#include "policy/policy.h"

typedef struct {
    const fp_policy *policy;
    bool isolates;       /* the provider does */
    const char *project; /* the project's folder, as commands see it */
    const char *cwd;     /* where the command starts, absolute or from the project; NULL is there */
    const char *home;    /* what ~ means, or NULL */
    /* Whether an "always" answer stored exactly this rule. Called only when it matters; or NULL. */
    bool (*is_approved)(const char *rule, void *data);
    void *data;
    bool explains; /* give the reasons even where the policy has no rules */
} fp_judge;

typedef struct {
    fp_verdict verdict;
    /*
     * [{"kind": "command", "read", "write" or "unknown", "subject", "verdict", "why"}], the
     * strictest first. NULL if there was nothing to look for.
     */
    json_t *reasons;
    /*
     * What an "always" answer should store: strings such as "Bash(make all)" and "Edit(out)". They
     * are one printable line each, and are compared whole, never as patterns. NULL if there are
     * none; then the call can only be allowed once.
     */
    json_t *rules;
} fp_judgement;

void fp_judgement_clear(fp_judgement *judgement);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_judgement, fp_judgement_clear)

/* These two leave out fp_policy_tool_verdict and fp_policy_allows_program. */
fp_judgement fp_judge_script(const fp_judge *judge, const char *script, size_t size);
fp_judgement fp_judge_argv(const fp_judge *judge, char *const *argv);

/*
 * A file tool's use of `path`, judged by its name alone: the tool's own verdict, Read() and Edit()
 * rules, `paths.read_only`, and, where nothing isolates, `paths.hide` and `paths.allow`.
 */
fp_judgement fp_judge_file(const fp_judge *judge, const char *tool, const char *path, bool writes);

/* Whether an allow rule looks past an assignment to it, as it does for LANG. */
bool fp_variable_is_harmless(const char *name);

/* The strictest reason as one printable line, to g_free. */
char *fp_judgement_summary(const fp_judgement *judgement);
