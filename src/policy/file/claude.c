#include "policy/file/claude.h"

#include "base/text.h"
#include "policy/rules/rules.h"

#define OWN_SERVER "mcp__forkpen__"

/* Claude Code's tools, under what each stands for here. */
#define READERS "Read", "Glob", "Grep"
#define WRITERS "Edit", "Write", "MultiEdit", "NotebookEdit"
#define FOREIGN "Agent", "Task", "Cd", "PowerShell", "Skill", "TodoWrite"
#define IS_ANY(name, ...) g_strv_contains((const char *const[]){ __VA_ARGS__, NULL }, name)

static const char *const claude_tools[] = { "Bash",  "WebFetch", "WebSearch", READERS,
                                            WRITERS, FOREIGN,    NULL };

typedef struct {
    fp_draft *draft;
    fp_rules *rules;
    fp_verdict verdict;
    const char *text;
    int line;
    fp_error *err;
} entry;

static int skip(const entry *in, const char *why)
{
    json_array_append_new(in->rules->skipped,
                          json_sprintf("line %d: \"%s\" %s", in->line, in->text, why));
    return 0;
}

static int add_command(const entry *in, const char *pattern)
{
    fp_rule *rule = fp_rule_for_commands(pattern, in->verdict, in->err);
    if (!rule)
        return -1;
    if (rule->kind == FP_RULE_LINE && in->verdict == FP_VERDICT_ALLOW) {
        fp_rule_free(rule);
        return skip(in, "spans several commands, and each needs a rule of its own");
    }
    fp_rules_add(in->rules, rule, in->text, in->line);
    return 0;
}

static int add_tool(const entry *in, const char *name)
{
    if (in->verdict == FP_VERDICT_ALLOW)
        return skip(in, "allows a tool, and tools are allowed unless `tools` lists them");
    if (in->verdict == FP_VERDICT_ASK_EVERY_TIME)
        return fp_fail(in->err, FP_INVALID_ARGS, "'%.60s' is a whole tool; put it in `ask`",
                       in->text);
    return fp_draft_set(in->draft,
                        in->verdict == FP_VERDICT_DENY ? FP_SET_TOOLS_DENY : FP_SET_TOOLS_ASK, name,
                        in->line, in->err);
}

static int add_path(const entry *in, fp_rule_kind kind, const char *specifier)
{
    if (!specifier && in->verdict == FP_VERDICT_DENY)
        return add_tool(in, kind == FP_RULE_READ ? "reads" : "writes");
    fp_rule *rule = fp_rule_for_paths(kind, specifier ? specifier : "//**", in->verdict, in->err);
    if (!rule)
        return -1;
    fp_rules_add(in->rules, rule, in->text, in->line);
    /* The sandbox can hold every program to this one, not only the file tools. */
    if (in->verdict == FP_VERDICT_DENY && rule->anchor == FP_AT_PROJECT)
        return fp_draft_set(in->draft, kind == FP_RULE_READ ? FP_SET_HIDE : FP_SET_READ_ONLY,
                            rule->pattern, in->line, in->err);
    return 0;
}

static int add_domain(const entry *in, const char *specifier)
{
    if (!g_str_has_prefix(specifier, "domain:"))
        return fp_fail(in->err, FP_INVALID_ARGS, "write '%.60s' like WebFetch(domain:example.org)",
                       in->text);
    const char *host = specifier + strlen("domain:");
    bool allows = in->verdict == FP_VERDICT_ALLOW;
    if (g_str_equal(host, "*") && !allows)
        return add_tool(in, "http_request");
    if (!allows && in->verdict != FP_VERDICT_DENY)
        return fp_fail(
            in->err, FP_INVALID_ARGS,
            "one host cannot be asked about; leave it out and set network.unlisted: ask");
    return fp_draft_set(in->draft, allows ? FP_SET_NETWORK_ALLOW : FP_SET_NETWORK_DENY,
                        g_str_equal(host, "*") ? "public" : host, in->line, in->err);
}

static int add_server_tool(const entry *in)
{
    if (g_str_has_prefix(in->text, OWN_SERVER) && !strchr(in->text, '*'))
        return add_tool(in, in->text + strlen(OWN_SERVER));
    g_autofree char *pattern = g_strconcat(in->text, strchr(in->text, '*') ? "" : "__*", NULL);
    if (in->verdict != FP_VERDICT_ALLOW && (g_str_has_prefix(in->text, OWN_SERVER) ||
                                            g_pattern_match_simple(pattern, OWN_SERVER "run")))
        return fp_fail(in->err, FP_INVALID_ARGS,
                       "'%.60s' covers many tools; list them or their families under `tools`",
                       in->text);
    return skip(in, "names no tool of forkpen");
}

static bool tests_parameter(const char *specifier)
{
    g_autofree char *name = g_strndup(specifier, strcspn(specifier, ":"));
    return specifier[strlen(name)] == ':' && !g_str_equal(specifier, "command:*") &&
           !g_str_equal(specifier, "timeout:*") &&
           IS_ANY(name, "command", "description", "timeout", "run_in_background",
                  "dangerouslyDisableSandbox");
}

/* `specifier` is what the parentheses hold, or NULL. */
static int add_tool_rule(const entry *in, const char *tool, const char *specifier)
{
    if (g_str_equal(tool, "Bash") && specifier && tests_parameter(specifier))
        return skip(in, "tests a parameter that only Claude Code's own tool has");
    if (g_str_equal(tool, "Bash"))
        return add_command(in, specifier ? specifier : "*");
    if (IS_ANY(tool, READERS))
        return add_path(in, FP_RULE_READ, specifier);
    if (IS_ANY(tool, WRITERS))
        return add_path(in, FP_RULE_EDIT, specifier);
    if (g_str_equal(tool, "WebFetch"))
        return specifier ? add_domain(in, specifier) : add_tool(in, "http_request");
    if (g_str_equal(tool, "WebSearch"))
        return add_tool(in, "web_search");
    if (IS_ANY(tool, FOREIGN))
        return skip(in, "names no tool of forkpen");
    const char *nearest = fp_nearest(tool, claude_tools);
    return fp_fail(in->err, FP_INVALID_ARGS, "unknown tool '%.40s' in a rule; did you mean '%s'?",
                   tool, nearest ? nearest : "Bash");
}

int fp_draft_add_rule(fp_draft *draft, fp_verdict verdict, const char *text, int line,
                      fp_error *err)
{
    g_autofree char *rule = g_strstrip(g_strdup(text));
    entry in = { draft, draft->policy->rules, verdict, rule, line, err };
    if (g_str_has_prefix(rule, "mcp__"))
        return add_server_tool(&in);
    g_autofree char *tool = g_strndup(rule, strspn(rule, G_CSET_a_2_z G_CSET_A_2_Z));
    const char *rest = rule + strlen(tool);
    rest += strspn(rest, " ");
    if (!*rest && g_strv_contains(claude_tools, tool))
        return add_tool_rule(&in, tool, NULL);
    if (!*tool || *rest != '(')
        return add_command(&in, rule);
    if (!g_str_has_suffix(rest, ")"))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.60s' lacks its closing parenthesis; put the whole rule in quotes", rule);
    g_autofree char *specifier = g_strstrip(g_strndup(rest + 1, strlen(rest) - 2));
    return add_tool_rule(&in, tool, specifier);
}
