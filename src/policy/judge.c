#include "policy/judge.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/rules/finding.h"

enum {
    MOST_REASONS = 100,
    MOST_RULES = 100,
    LONGEST_SUBJECT = 200,
    LONGEST_RULE = 1000
};

typedef struct {
    const fp_judge *judge;
    fp_verdict verdict;
    json_t *reasons[FP_VERDICT_DENY + 1];
    json_t *rules; /* an object, as a set */
    bool lacks_rule;
} tally;

void fp_judgement_clear(fp_judgement *judgement)
{
    json_decref(judgement->reasons);
    json_decref(judgement->rules);
    *judgement = (fp_judgement){ 0 };
}

static json_t *describe(const char *kind, const char *subject, fp_finding found)
{
    g_autoptr(GString) shown = g_string_new(NULL);
    size_t length = strnlen(subject, LONGEST_SUBJECT);
    fp_append_printable(shown, subject, length, "");
    g_string_replace(shown, "\\x01", "<?>", 0); /* FP_UNKNOWN */
    g_string_append(shown, subject[length] ? "..." : "");
    json_t *why = found.rule ? json_sprintf("%s the %s rule \"%s\" on line %d", found.why,
                                            fp_verdict_name(found.rule->verdict), found.rule->text,
                                            found.rule->line)
                             : json_string(found.why);
    return json_pack("{ss ss ss so}", "kind", kind, "subject", shown->str, "verdict",
                     fp_verdict_name(found.verdict), "why", why);
}

/* NULL if the subject would not make a short, plain line. */
static char *rule_for(const char *tool, const char *subject)
{
    if (!tool || strnlen(subject, LONGEST_RULE) == LONGEST_RULE)
        return NULL;
    g_autofree char *printable = fp_printable(subject);
    return g_str_equal(printable, subject) ? g_strdup_printf("%s(%s)", tool, subject) : NULL;
}

/* `tool` is the rule's name for this kind of thing, or NULL if no rule may be made of it. */
static void count(tally *all, const char *kind, const char *tool, const char *subject,
                  fp_finding found)
{
    const fp_judge *judge = all->judge;
    bool is_open = found.verdict > FP_VERDICT_ALLOW && !found.is_final;
    g_autofree char *rule = is_open ? rule_for(tool, subject) : NULL;
    if (rule && judge->is_approved && judge->is_approved(rule, judge->data))
        found = (fp_finding){ FP_VERDICT_ALLOW, "it was approved for always" };
    else if (rule)
        json_object_set_new(all->rules ? all->rules : (all->rules = json_object()), rule,
                            json_null());
    else
        all->lacks_rule |= found.verdict > FP_VERDICT_ALLOW;
    all->verdict = MAX(all->verdict, found.verdict);
    json_t **reasons = &all->reasons[found.verdict];
    if (!*reasons)
        *reasons = json_array();
    if (json_array_size(*reasons) < MOST_REASONS)
        json_array_append_new(*reasons, describe(kind, subject, found));
}

static fp_judgement conclude(tally *all)
{
    fp_judgement judgement = { all->verdict, json_array() };
    for (int verdict = FP_VERDICT_DENY; verdict >= FP_VERDICT_ALLOW; verdict--) {
        json_array_extend(judgement.reasons, all->reasons[verdict]);
        json_decref(all->reasons[verdict]);
    }
    g_autoptr(json_t) rules = all->rules;
    if (!rules || all->lacks_rule || all->verdict > FP_VERDICT_ASK ||
        json_object_size(rules) > MOST_RULES)
        return judgement;
    judgement.rules = json_array();
    const char *rule;
    json_t *unused;
    json_object_foreach (rules, rule, unused)
        json_array_append_new(judgement.rules, json_string(rule));
    return judgement;
}

static bool has_rules(const fp_judge *judge)
{
    const fp_rules *rules = judge->policy->rules;
    return rules->all->len || rules->unmatched != FP_VERDICT_ALLOW || !judge->isolates;
}

static bool has_nothing_to_find(const fp_judge *judge)
{
    return !has_rules(judge) && !judge->explains && !*judge->policy->paths.read_only &&
           fp_policy_tool_verdict(judge->policy, "writes") == FP_VERDICT_ALLOW;
}

static void count_doubt(tally *all, const char *subject, const char *why)
{
    /* Were it only asked, hiding a command would loosen `unmatched: deny`. */
    fp_verdict verdict = MAX(FP_VERDICT_ASK, all->judge->policy->rules->unmatched);
    count(all, "unknown", NULL, subject,
          (fp_finding){ has_rules(all->judge) ? verdict : FP_VERDICT_ALLOW, why });
}

/* One spelling for each meaning: LANG="C" and LANG=C agree, and '*' and * do not. */
static void append_words(GString *out, fp_words words)
{
    for (size_t i = 0; i < words.count; i++) {
        const fp_word *word = &words.at[i];
        g_autofree char *quoted =
            word->source ? NULL : fp_shell_line((char *[]){ (char *)word->value, NULL });
        g_string_append(g_string_append(out, out->len ? " " : ""), quoted ? quoted : word->source);
    }
}

static void count_command(tally *all, const fp_action *command)
{
    if (!fp_command_matters(command))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    append_words(text, command->assignments);
    append_words(text, command->words);
    count(all, "command", command->is_one_off ? NULL : "Bash", text->str,
          fp_find_for_command(all->judge, command));
}

/* `given` is shown if the path is not known. */
static void count_file(tally *all, fp_access access, const char *given, bool is_one_off)
{
    const char *relative = access.path ? fp_path_below(access.path, all->judge->project) : NULL;
    const char *tool = access.writes ? "Edit" : "Read";
    count(all, access.writes ? "write" : "read", access.path && !is_one_off ? tool : NULL,
          relative      ? (*relative ? relative : ".")
          : access.path ? access.path
                        : given,
          fp_find_for_file(all->judge, access));
}

static char *locate(const fp_judge *judge, const fp_script *script, const fp_word *target)
{
    const char *path = target->value;
    if (!fp_is_known(path))
        return NULL;
    if (!target->source)
        return *path != '/' && script->changes_folder ? NULL : fp_judge_resolve(judge, path);
    if (!judge->home || !g_str_has_prefix(target->source, "~/"))
        return NULL;
    g_autofree char *expanded = g_strconcat(judge->home, path + 1, NULL);
    return fp_judge_resolve(judge, expanded);
}

static void count_lines(tally *all, const char *text)
{
    const GPtrArray *rules = all->judge->policy->rules->for_lines;
    g_autofree char *line = rules->len ? fp_spaced_line(text) : NULL;
    for (size_t i = 0; i < rules->len; i++) {
        const fp_rule *rule = rules->pdata[i];
        if (fp_rule_match(rule, line) == FP_MATCHES)
            count(all, "command", NULL, text, (fp_finding){ rule->verdict, "matches", rule });
    }
}

static fp_judgement judge_actions(const fp_judge *judge, const fp_script *script, const char *text)
{
    tally all = { judge };
    count_lines(&all, text);
    /* Reading may have used up its time, and a command that was read can still be denied. */
    gint64 deadline = g_get_monotonic_time() + G_USEC_PER_SEC;
    for (size_t i = 0; i < script->actions->len; i++) {
        const fp_action *action = script->actions->pdata[i];
        if (g_get_monotonic_time() > deadline) {
            count_doubt(&all, "the script", "matching it takes over 1 s");
            break;
        }
        if (action->kind == FP_ACTION_COMMAND) {
            count_command(&all, action);
        } else if (action->kind == FP_ACTION_DOUBT) {
            count_doubt(&all, action->words.at->written, action->doubt);
        } else {
            g_autofree char *path = locate(judge, script, action->words.at);
            count_file(&all, (fp_access){ path, action->kind == FP_ACTION_WRITE },
                       action->words.at->written, action->is_one_off);
        }
    }
    return conclude(&all);
}

fp_judgement fp_judge_script(const fp_judge *judge, const char *script, size_t size)
{
    if (has_nothing_to_find(judge))
        return (fp_judgement){ FP_VERDICT_ALLOW };
    g_autoptr(fp_script) parsed = fp_script_parse(script, size);
    g_autofree char *text = g_strndup(script, MIN(size, FP_SCRIPT_MAX_BYTES));
    return judge_actions(judge, parsed, text);
}

fp_judgement fp_judge_argv(const fp_judge *judge, char *const *argv)
{
    if (has_nothing_to_find(judge))
        return (fp_judgement){ FP_VERDICT_ALLOW };
    g_autoptr(fp_script) parsed = fp_script_of_argv(argv);
    g_autofree char *text = g_strjoinv(" ", (char **)argv);
    return judge_actions(judge, parsed, text);
}

fp_judgement fp_judge_file(const fp_judge *judge, const char *tool, const char *path, bool writes)
{
    if (has_nothing_to_find(judge) &&
        fp_policy_tool_verdict(judge->policy, tool) == FP_VERDICT_ALLOW)
        return (fp_judgement){ FP_VERDICT_ALLOW };
    tally all = { judge };
    g_autofree char *at_home =
        judge->home && fp_path_within(path, "~") ? g_strconcat(judge->home, path + 1, NULL) : NULL;
    g_autofree char *resolved = fp_judge_resolve(judge, at_home ? at_home : path);
    count_file(&all, (fp_access){ resolved, writes, tool }, path, false);
    return conclude(&all);
}

char *fp_judgement_summary(const fp_judgement *judgement)
{
    const char *kind, *subject, *why;
    if (json_unpack(json_array_get(judgement->reasons, 0), "{ss ss ss}", "kind", &kind, "subject",
                    &subject, "why", &why) < 0)
        return g_strdup("no rule applies");
    const char *lead = g_str_equal(kind, "write")     ? "a write to "
                       : g_str_equal(kind, "read")    ? "a read of "
                       : g_str_equal(kind, "unknown") ? "cannot judge "
                                                      : "";
    return g_strdup_printf("%s`%s`: %s", lead, subject, why);
}
