/* Patterns for commands. A star is any run of characters, so matching never backtracks. */
#include "policy/rules/rules.h"
#include "policy/shell/text.h"

#define OPERATORS "|&;<>"

static void separate(GString *out)
{
    if (out->len && out->str[out->len - 1] != ' ')
        g_string_append_c(out, ' ');
}

char *fp_spaced_line(const char *script)
{
    GString *out = g_string_new(" ");
    for (const char *at = script; *at; at++) {
        bool is_operator = strchr(OPERATORS "()`", *at);
        if (*at == '\\' && at[1] == '\n') {
            at++;
        } else if (g_ascii_isspace(*at)) {
            separate(out);
        } else if (is_operator) {
            separate(out);
            g_string_append_c(out, *at);
            while (at[1] && strchr("|&>", *at) && at[1] == *at)
                g_string_append_c(out, *++at);
            separate(out);
        } else if (!strchr("'\"\\", *at)) {
            g_string_append_c(out, *at);
        }
    }
    separate(out);
    return g_string_free(out, FALSE);
}

/* Takes the quotes off as a shell would, and says whether an operator stood outside them. */
static char *unquote(const char *pattern, char inner_space, bool *has_operator)
{
    g_autoptr(GString) out = g_string_new(NULL);
    char quote = 0;
    for (const char *at = pattern; *at; at++) {
        bool is_escape =
            *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1])));
        at += is_escape;
        if (!is_escape && (quote ? *at == quote : *at == '"' || *at == '\''))
            quote = quote ? '\0' : *at;
        else if (is_escape || quote)
            g_string_append_c(out, *at == ' ' ? inner_space : *at);
        else if (*at == ' ')
            separate(out);
        else
            g_string_append_c(out, *at);
        *has_operator |= !is_escape && !quote && strchr(OPERATORS, *at);
    }
    return quote ? NULL : g_strchomp(g_strdup(out->str));
}

static char *with_system_name(const char *words)
{
    g_autofree char *program = g_strndup(words, strcspn(words, " "));
    return g_strdup(strchr(program, '*') ? words : words + (fp_system_name(program) - program));
}

fp_rule *fp_rule_for_commands(const char *pattern, fp_verdict verdict, fp_error *err)
{
    g_autofree char *given = g_strdup(pattern);
    bool has_colon = g_str_has_suffix(given, ":*");
    if (has_colon)
        given[strlen(given) - 2] = ' ';
    bool has_operator = false;
    g_autofree char *words =
        unquote(given, verdict == FP_VERDICT_ALLOW ? *FP_INNER_SPACE : ' ', &has_operator);
    if (!words || !*words) {
        fp_error_set(err, FP_INVALID_ARGS, "the rule '%.60s' %s", pattern,
                     words ? "is empty; write * for every command" : "has a quote left open");
        return NULL;
    }
    fp_rule *rule = g_new(fp_rule, 1);
    *rule = (fp_rule){ has_operator ? FP_RULE_LINE : FP_RULE_COMMAND, verdict };
    if (has_operator) {
        g_autofree char *spaced = fp_spaced_line(given);
        if (g_str_has_suffix(spaced, " * "))
            spaced[strlen(spaced) - 2] = '\0';
        rule->pattern = g_strconcat("*", spaced, "*", NULL);
        return rule;
    }
    rule->pattern = with_system_name(words);
    rule->has_expansion = strpbrk(words, "$`?[{");
    if (g_str_has_suffix(rule->pattern, " *"))
        rule->bare_pattern = g_strndup(rule->pattern, strlen(rule->pattern) - 2);
    if (has_colon && rule->bare_pattern && verdict != FP_VERDICT_ALLOW)
        rule->colon_pattern = g_strconcat(rule->bare_pattern, ":*", NULL);
    return rule;
}

/* Whether all of `text` fits `pattern`, in which `star` is any run of characters. */
static bool fits(const char *pattern, char star, const char *text)
{
    for (; *pattern != star; pattern++, text++)
        if (*pattern != *text || !*text)
            return *pattern == *text;
    for (const char *end = text + strlen(text);;) {
        const char *next = strchrnul(++pattern, star);
        size_t length = (size_t)(next - pattern), left = (size_t)(end - text);
        if (!*next)
            return length <= left && memcmp(end - length, pattern, length) == 0;
        text = memmem(text, left, pattern, length);
        if (!text)
            return false;
        text += length;
        pattern = next;
    }
}

/* An unknown word may also be no word, and then a space beside it goes too. */
static bool is_open(const char *at, int direction)
{
    return *at == *FP_UNKNOWN || (*at == ' ' && at[direction] == *FP_UNKNOWN);
}

/* Two patterns that each have a star share a text unless their heads or their tails differ. */
static bool may_fit(const char *pattern, const char *text)
{
    const char *head = pattern, *at = text;
    while (*head != '*' && *at != *FP_UNKNOWN && *head == *at)
        head++, at++;
    if (*head != '*' && *at != *FP_UNKNOWN && (*head || !is_open(at, 1)))
        return false;
    if (strchr(pattern, '*')) {
        const char *tail = pattern + strlen(pattern) - 1;
        for (at = text + strlen(text) - 1; *tail != '*' && *at != *FP_UNKNOWN; tail--, at--)
            if (*tail != *at)
                return false;
        return true;
    }
    g_autoptr(GString) open = g_string_new(NULL);
    for (at = text; *at; at++)
        if (*at != ' ' || !(is_open(at, 1) || (at > text && is_open(at, -1))))
            g_string_append_c(open, *at);
    return fits(open->str, *FP_UNKNOWN, pattern);
}

fp_match fp_rule_match(const fp_rule *rule, const char *text)
{
    const char *const patterns[] = { rule->pattern, rule->bare_pattern, rule->colon_pattern, NULL };
    for (const char *const *pattern = patterns; *pattern; pattern++)
        if (fits(*pattern, '*', text))
            return FP_MATCHES;
    if (rule->verdict == FP_VERDICT_ALLOW || rule->kind == FP_RULE_LINE || fp_is_known(text))
        return FP_MISSES;
    for (const char *const *pattern = patterns; *pattern; pattern++)
        if (may_fit(*pattern, text))
            return FP_MAY_MATCH;
    return FP_MISSES;
}
