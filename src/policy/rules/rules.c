#include "policy/rules/rules.h"

#include "base/path.h"

fp_rules *fp_rules_new(void)
{
    fp_rules *rules = g_new(fp_rules, 1);
    *rules = (fp_rules){
        .all = g_ptr_array_new_with_free_func((GDestroyNotify)fp_rule_free),
        .by_program = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                            (GDestroyNotify)g_ptr_array_unref),
        .for_any_program = g_ptr_array_new(),
        .for_lines = g_ptr_array_new(),
        .for_paths = g_ptr_array_new(),
        .hidden = fp_ignore_new(),
        .read_only = fp_ignore_new(),
        .skipped = json_array(),
    };
    return rules;
}

void fp_rules_free(fp_rules *rules)
{
    g_ptr_array_unref(rules->all);
    g_hash_table_unref(rules->by_program);
    g_ptr_array_unref(rules->for_any_program);
    g_ptr_array_unref(rules->for_lines);
    g_ptr_array_unref(rules->for_paths);
    fp_ignore_free(rules->hidden);
    fp_ignore_free(rules->read_only);
    json_decref(rules->skipped);
    g_free(rules);
}

void fp_rule_free(fp_rule *rule)
{
    g_free(rule->text);
    g_free(rule->pattern);
    g_free(rule->bare_pattern);
    g_free(rule->colon_pattern);
    fp_ignore_free(rule->compiled);
    g_free(rule);
}

static GPtrArray *list_for(fp_rules *rules, const fp_rule *rule)
{
    if (rule->kind != FP_RULE_COMMAND)
        return rule->kind == FP_RULE_LINE ? rules->for_lines : rules->for_paths;
    g_autofree char *program = g_strndup(rule->pattern, strcspn(rule->pattern, " "));
    if (strpbrk(program, "*$"))
        return rules->for_any_program;
    GPtrArray *list = g_hash_table_lookup(rules->by_program, program);
    if (!list)
        g_hash_table_insert(rules->by_program, g_steal_pointer(&program), list = g_ptr_array_new());
    return list;
}

void fp_rules_add(fp_rules *rules, fp_rule *rule, const char *text, int line)
{
    rule->text = g_strdup(text);
    rule->line = line;
    g_ptr_array_add(rules->all, rule);
    g_ptr_array_add(list_for(rules, rule), rule);
}

/* As in Claude Code, a rule that restricts reads a loosely anchored pattern at any depth. */
static char *ignore_pattern(const char *relative, bool is_anchored, bool restricts)
{
    const char *slash = strchr(relative, '/');
    if (is_anchored)
        return g_strconcat("/", relative, NULL);
    if (restricts && slash && g_str_equal(slash, "/**"))
        return g_strconcat("**/", relative, NULL);
    return g_strconcat(strchr("!#~", relative[0]) ? "\\" : "", relative, NULL);
}

fp_rule *fp_rule_for_paths(fp_rule_kind kind, const char *pattern, fp_verdict verdict,
                           fp_error *err)
{
    fp_anchor anchor = g_str_has_prefix(pattern, "//")   ? FP_AT_ROOT
                       : g_str_has_prefix(pattern, "~/") ? FP_AT_HOME
                                                         : FP_AT_PROJECT;
    bool restricts = verdict != FP_VERDICT_ALLOW, is_dotted = g_str_has_prefix(pattern, "./");
    const char *relative = pattern + (anchor != FP_AT_PROJECT || is_dotted ? 2 : *pattern == '/');
    if (!*relative || g_str_equal(relative, ".") || g_str_equal(pattern, "~") ||
        fp_path_within(relative, "..")) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "'%.60s' would match nothing; write a pattern like src/**, ~/x or //etc/**",
                     pattern);
        return NULL;
    }
    if (restricts && fp_ignore_check_typed(pattern, err) < 0)
        return NULL;
    fp_rule *rule = g_new(fp_rule, 1);
    *rule = (fp_rule){ kind, verdict, .anchor = anchor, .compiled = fp_ignore_new() };
    rule->pattern =
        ignore_pattern(relative, is_dotted ? !restricts : relative != pattern, restricts);
    fp_ignore_add(rule->compiled, rule->pattern);
    return rule;
}
