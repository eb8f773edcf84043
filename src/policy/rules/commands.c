/* One command against the rules. */
#include "policy/rules/finding.h"

/* An allow rule looks past these. */
#define HARMLESS_VARIABLES                                                                      \
    "LANG LANGUAGE LC_* TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CI DEBUG NODE_ENV RUST_LOG " \
    "RUST_BACKTRACE PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE GOOS GOARCH CGO_ENABLED"

/* Setting one of these, even with no command, changes what later commands run. */
#define STEERING_VARIABLES                                                                    \
    "PATH CDPATH HOME IFS ENV SHELL PS0 PS1 PS2 PS4 PROMPT_COMMAND PAGER EDITOR BASH_* LD_* " \
    "GIT_* "                                                                                  \
    "PYTHONPATH NODE_OPTIONS"

typedef enum {
    AS_GIVEN = 0,
    NO_ASSIGNMENTS = 1,
    BASE_NAME = 2,  /* rm for ./bin/rm */
    AS_WRITTEN = 4, /* with its expansions spelt out */
    EXACT_SPACES = 8,
} form;

typedef struct {
    const fp_rule *sure, *possible; /* the strictest of each that restricts */
    const fp_rule *allowing;
} matches;

static bool sets_one_of(const fp_word *assignment, const char *list)
{
    g_autofree char *name =
        g_strndup(assignment->value, strcspn(assignment->value, "+=[" FP_UNKNOWN));
    g_autofree char *family = g_strdup_printf("%.*s*", (int)strcspn(name, "_") + 1, name);
    return fp_is_one_of(name, list) || fp_is_one_of(family, list);
}

bool fp_variable_is_harmless(const char *name)
{
    return sets_one_of(&(fp_word){ .value = name }, HARMLESS_VARIABLES);
}

static size_t count_settings(fp_words assignments, const char *list)
{
    size_t count = 0;
    for (size_t i = 0; i < assignments.count; i++)
        count += sets_one_of(&assignments.at[i], list);
    return count;
}

bool fp_command_matters(const fp_action *command)
{
    return command->words.count || count_settings(command->assignments, STEERING_VARIABLES);
}

static bool has_harmless_settings(const fp_action *command)
{
    return count_settings(command->assignments, HARMLESS_VARIABLES) == command->assignments.count;
}

static char *spell(const fp_action *command, form how)
{
    GString *text = g_string_new(NULL);
    size_t settings = command->assignments.count, first = how & NO_ASSIGNMENTS ? settings : 0;
    for (size_t i = first; i < settings + command->words.count; i++) {
        const fp_word *word =
            i < settings ? &command->assignments.at[i] : &command->words.at[i - settings];
        const char *at = how & AS_WRITTEN ? word->written : word->value;
        if (i == settings)
            at = how & BASE_NAME ? fp_base_name(at) : fp_system_name(at);
        if (i > first)
            g_string_append_c(text, ' ');
        for (; *at; at++)
            g_string_append_c(text, *at == ' ' && how & EXACT_SPACES ? *FP_INNER_SPACE : *at);
    }
    return g_string_free(text, FALSE);
}

static void keep_stricter(const fp_rule **kept, const fp_rule *rule)
{
    if (!*kept || rule->verdict > (*kept)->verdict)
        *kept = rule;
}

static void try_rules(const GPtrArray *rules, const char *text, form how, bool needs_exact,
                      matches *found)
{
    for (size_t i = 0; rules && i < rules->len; i++) {
        const fp_rule *rule = rules->pdata[i];
        bool allows = rule->verdict == FP_VERDICT_ALLOW;
        if (allows != !!(how & EXACT_SPACES) || (how & AS_WRITTEN && !rule->has_expansion))
            continue;
        fp_match match = fp_rule_match(rule, text);
        if (match == FP_MISSES)
            continue;
        if (!allows)
            keep_stricter(match == FP_MATCHES ? &found->sure : &found->possible, rule);
        else if (!needs_exact || !strchr(rule->pattern, '*') || g_str_equal(rule->pattern, "*"))
            keep_stricter(&found->allowing, rule);
    }
}

static void try_form(const fp_rules *rules, const fp_action *command, form how, matches *found)
{
    g_autofree char *text = spell(command, how);
    g_autofree char *program = g_strndup(text, strcspn(text, " "));
    try_rules(g_hash_table_lookup(rules->by_program, program), text, how, command->needs_exact_rule,
              found);
    try_rules(rules->for_any_program, text, how, command->needs_exact_rule, found);
    if (!fp_is_known(text) && !(how & AS_WRITTEN))
        try_form(rules, command, how | AS_WRITTEN, found);
}

static matches find_restrictions(const fp_rules *rules, const fp_action *command)
{
    matches found = { 0 };
    try_form(rules, command, AS_GIVEN, &found);
    if (command->words.count && command->assignments.count)
        try_form(rules, command, NO_ASSIGNMENTS, &found);
    if (command->words.count && strchr(command->words.at->value, '/'))
        try_form(rules, command, NO_ASSIGNMENTS | BASE_NAME, &found);
    return found;
}

static const fp_rule *find_own_allowance(const fp_rules *rules, const fp_action *command)
{
    matches found = { 0 };
    try_form(rules, command, EXACT_SPACES, &found);
    if (command->assignments.count && has_harmless_settings(command))
        try_form(rules, command, EXACT_SPACES | NO_ASSIGNMENTS, &found);
    return found.allowing;
}

/* `sudo make *` allows the make that it names, though `sudo *` allows only the sudo. */
static const fp_rule *find_allowance(const fp_rules *rules, const fp_action *command)
{
    const fp_rule *own = find_own_allowance(rules, command);
    if (own || !command->wrapper)
        return own;
    const fp_rule *outer = find_allowance(rules, command->wrapper);
    if (!outer || !strchr(outer->pattern, '*'))
        return outer;
    const fp_words words = command->words, all = command->wrapper->words;
    bool is_its_tail = words.count && words.at + words.count == all.at + all.count;
    if (!is_its_tail)
        return NULL;
    /* The program has to lie before the rule's first star. */
    fp_action head = *command->wrapper;
    head.words.count = all.count - words.count + 1;
    g_autofree char *named = spell(&head, EXACT_SPACES | NO_ASSIGNMENTS);
    return g_str_has_prefix(outer->pattern, named) && outer->pattern[strlen(named)] == ' ' ? outer
                                                                                           : NULL;
}

fp_finding fp_find_unmatched(const fp_judge *judge)
{
    const fp_rules *rules = judge->policy->rules;
    /* A review needs a fork to run in. */
    if (!judge->isolates && (!rules->sets_unmatched || rules->unmatched == FP_VERDICT_REVIEW))
        return (fp_finding){ FP_VERDICT_ASK, "no rule matches, and nothing isolates it" };
    return (fp_finding){ rules->unmatched, "no rule matches" };
}

static fp_finding find_unrestricted(const fp_judge *judge, const fp_action *command)
{
    const fp_rule *allowing = find_allowance(judge->policy->rules, command);
    if (allowing)
        return (fp_finding){ FP_VERDICT_ALLOW, "matches", allowing };
    if (command->is_transparent && has_harmless_settings(command))
        return (fp_finding){ FP_VERDICT_ALLOW, "only runs what is judged with it" };
    return fp_find_unmatched(judge);
}

fp_finding fp_find_for_command(const fp_judge *judge, const fp_action *command)
{
    matches found = find_restrictions(judge->policy->rules, command);
    fp_finding sure = judge->isolates ? (fp_finding){ 0 } : fp_find_hazard(judge, command->words);
    if (found.sure && found.sure->verdict >= sure.verdict)
        sure = (fp_finding){ found.sure->verdict, "matches", found.sure };
    sure.is_final = sure.verdict > FP_VERDICT_ASK;
    if (sure.is_final)
        return sure;
    fp_finding rest = sure.verdict == FP_VERDICT_ASK ? sure : find_unrestricted(judge, command);
    if (!found.possible || rest.verdict > FP_VERDICT_ASK)
        return rest;
    return (fp_finding){ FP_VERDICT_ASK, "once expanded, it could match", found.possible,
                         .is_final = found.possible->verdict > FP_VERDICT_ASK };
}
