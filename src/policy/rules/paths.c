/* One file against the rules, by its name: links are the sandbox's to stop. */
#include "base/path.h"
#include "policy/rules/finding.h"

#define NO_FILES "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/1 /dev/fd/2"

const char *fp_path_below(const char *path, const char *folder)
{
    if (!folder || !fp_path_within(path, folder))
        return NULL;
    path += strlen(folder);
    return path + (*path == '/');
}

char *fp_judge_resolve(const fp_judge *judge, const char *path)
{
    bool from_home = judge->cwd && judge->home && fp_path_within(judge->cwd, "~");
    g_autofree char *given =
        from_home ? g_strconcat(judge->home, judge->cwd + 1, NULL) : g_strdup(judge->cwd);
    g_autofree char *cwd =
        g_canonicalize_filename(given ? given : ".", judge->project ? judge->project : "/");
    char *resolved = g_canonicalize_filename(path, cwd);
    /* POSIX lets two leading slashes mean something else, so GLib keeps them. */
    if (resolved[1] == '/')
        memmove(resolved, resolved + 1, strlen(resolved));
    return resolved;
}

static bool covers(const fp_ignore *patterns, const char *path, const char *folder)
{
    const char *relative = fp_path_below(path, folder);
    return relative && *relative && fp_ignore_covers(patterns, relative, false);
}

static bool applies(const fp_rule *rule, fp_access access)
{
    if (rule->kind == FP_RULE_EDIT)
        return access.writes;
    return !access.writes || rule->verdict == FP_VERDICT_DENY;
}

/* For a path that is not known: the strictest rule that could restrict it. */
static const fp_rule *find_rule(const fp_judge *judge, fp_access access)
{
    const char *anchors[] = {
        [FP_AT_PROJECT] = judge->project, [FP_AT_HOME] = judge->home, [FP_AT_ROOT] = "/"
    };
    const GPtrArray *rules = judge->policy->rules->for_paths;
    const fp_rule *found = NULL;
    for (size_t i = 0; i < rules->len; i++) {
        const fp_rule *rule = rules->pdata[i];
        bool is_for_all = rule->anchor == FP_AT_ROOT && g_str_equal(rule->pattern, "/**");
        if (applies(rule, access) && (!found || rule->verdict > found->verdict) &&
            (access.path ? covers(rule->compiled, access.path, anchors[rule->anchor])
                         : rule->verdict > FP_VERDICT_ALLOW || is_for_all))
            found = rule;
    }
    return found;
}

static bool is_listed(const fp_judge *judge, const char *path)
{
    for (char **folder = judge->policy->paths.allow; *folder; folder++)
        if (fp_path_within(path, *folder))
            return true;
    return fp_path_below(path, judge->project);
}

static const char *find_refusal(const fp_judge *judge, fp_access access)
{
    const fp_rules *rules = judge->policy->rules;
    if (access.writes && covers(rules->read_only, access.path, judge->project))
        return "it is read-only";
    if (judge->isolates)
        return NULL;
    if (access.writes && fp_is_block_device(access.path))
        return "it is a block device";
    if (covers(rules->hidden, access.path, judge->project))
        return "it is hidden";
    return access.tool && !is_listed(judge, access.path)
               ? "it is outside the project and paths.allow"
               : NULL;
}

static fp_finding find_unmatched(const fp_judge *judge, fp_access access, fp_verdict of_tool)
{
    fp_finding unmatched = fp_find_unmatched(judge);
    if (access.writes && !access.tool && unmatched.verdict > of_tool)
        return unmatched;
    if (access.writes && !judge->isolates && !judge->policy->rules->sets_unmatched)
        return unmatched;
    if (of_tool == FP_VERDICT_ASK)
        return (fp_finding){ FP_VERDICT_ASK, "tools.ask covers it" };
    return (fp_finding){ FP_VERDICT_ALLOW, "no rule matches" };
}

fp_finding fp_find_for_file(const fp_judge *judge, fp_access access)
{
    if (!access.tool && access.path && fp_is_one_of(access.path, NO_FILES))
        return (fp_finding){ FP_VERDICT_ALLOW, "it is no file" };
    /* A command could read a file anyway, so `reads` says nothing of its redirections. */
    const char *tool = access.tool ? access.tool : access.writes ? "writes" : "";
    fp_verdict of_tool = fp_policy_tool_verdict(judge->policy, tool);
    const fp_rule *rule = find_rule(judge, access);
    if (rule && access.path && rule->verdict == FP_VERDICT_DENY)
        return (fp_finding){ FP_VERDICT_DENY, "matches", rule, .is_final = true };
    const char *refusal = of_tool == FP_VERDICT_DENY ? "tools.deny covers it"
                          : access.path              ? find_refusal(judge, access)
                                                     : NULL;
    if (refusal)
        return (fp_finding){ FP_VERDICT_DENY, refusal, .is_final = true };
    if (rule && (access.path || rule->verdict == FP_VERDICT_ALLOW))
        return (fp_finding){ rule->verdict, "matches", rule, rule->verdict > FP_VERDICT_ASK };
    fp_finding unmatched = find_unmatched(judge, access, of_tool);
    if (unmatched.verdict > FP_VERDICT_ASK)
        return unmatched;
    if (rule)
        return (fp_finding){ FP_VERDICT_ASK, "its place is not known, and could match", rule };
    if (!judge->isolates && access.writes && !(access.path && is_listed(judge, access.path)))
        return (fp_finding){ FP_VERDICT_ASK,
                             "it is not known to be in the project or paths.allow" };
    return unmatched;
}
