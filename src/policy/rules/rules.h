/* The `commands` section of a policy, compiled and indexed. */
#pragma once

#include "git/ignore.h"
#include "policy/policy.h"

typedef enum {
    FP_RULE_COMMAND,
    FP_RULE_LINE, /* it holds operators, as `curl * | sh` does, so it is tried on the script */
    FP_RULE_READ,
    FP_RULE_EDIT,
} fp_rule_kind;

typedef enum {
    FP_AT_PROJECT,
    FP_AT_HOME,
    FP_AT_ROOT,
} fp_anchor;

typedef struct {
    fp_rule_kind kind;
    fp_verdict verdict;
    char *text; /* as written */
    int line;
    /* For commands: words without their quotes, and stars. For paths: a .gitignore pattern. */
    char *pattern;
    char *bare_pattern;  /* without a final " *", which may stand for nothing; or NULL */
    char *colon_pattern; /* if it restricts: with a final ":*" as written, for `deploy:prod` */
    bool has_expansion;  /* such as $HOME, which is compared as it is written */
    fp_anchor anchor;    /* these two are for paths */
    fp_ignore *compiled;
} fp_rule;

fp_rule *fp_rule_for_commands(const char *pattern, fp_verdict verdict, fp_error *err);
fp_rule *fp_rule_for_paths(fp_rule_kind kind, const char *pattern, fp_verdict verdict,
                           fp_error *err);
void fp_rule_free(fp_rule *rule);

typedef enum {
    FP_MISSES,
    FP_MAY_MATCH, /* it depends on what is FP_UNKNOWN */
    FP_MATCHES,
} fp_match;

fp_match fp_rule_match(const fp_rule *rule, const char *text);

/* A script as an FP_RULE_LINE sees it: no quotes, and one space around each word and operator. */
char *fp_spaced_line(const char *script);

struct fp_rules {
    fp_verdict unmatched;
    bool sets_unmatched;
    GPtrArray *all;         /* it owns them; the lists below hold fp_rule too */
    GHashTable *by_program; /* from a first word to a list of the rules that start with it */
    GPtrArray *for_any_program, *for_lines, *for_paths;
    fp_ignore *hidden, *read_only; /* from the `paths` section */
    json_t *skipped;               /* a sentence for each rule that has no meaning here */
};

fp_rules *fp_rules_new(void);
void fp_rules_free(fp_rules *rules);

/* Takes the rule. */
void fp_rules_add(fp_rules *rules, fp_rule *rule, const char *text, int line);
