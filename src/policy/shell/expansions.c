/* What starts with $ or a backtick, and the double quotes and arithmetic that it can lie in. */
#include "policy/shell/reader.h"

void fp_spell(fp_spelling *out, char character)
{
    if (out->value)
        g_string_append_c(out->value, character);
    if (out->written)
        g_string_append_c(out->written, character);
}

const char *fp_closing_parenthesis(const char *opening)
{
    int open = 0;
    for (const char *at = opening; (at = strpbrk(at, "()")); at++) {
        open += *at == '(' ? 1 : -1;
        if (open == 0)
            return at;
    }
    return NULL;
}

bool fp_is_arithmetic(const char *text)
{
    const char *closing =
        text[0] == '(' && text[1] == '(' ? fp_closing_parenthesis(text + 1) : NULL;
    return closing && closing[1] == ')';
}

void fp_read_quoted(fp_reader *in, fp_spelling *out, char closer)
{
    while (*in->at && *in->at != closer) {
        const char *at = in->at;
        if (*at == '$' || *at == '`') {
            fp_read_expansion(in, out, closer == '"');
        } else if (*at == '\\' && at[1] && (at[1] == closer || strchr("$`\\\n", at[1]))) {
            if (at[1] != '\n')
                fp_spell(out, at[1]);
            in->at += 2;
        } else {
            fp_spell(out, *in->at++);
        }
    }
    if (*in->at != closer)
        fp_doubt_here(in, "a quote is left open");
    in->at += *in->at != '\0';
}

/* Whether single quotes quote here depends on the operator and the shell. Mostly it is moot. */
static void skip_unsure_quotes(fp_reader *in, char closer)
{
    const char *end = strchrnul(in->at + 1, '\'');
    for (const char *at = in->at + 1; at < end; at++)
        if (strchr("`\"", *at) || *at == closer || (*at == '$' && strchr("({[", at[1])) ||
            (*at == '\\' && strchr("'\nxuU01", at[1])))
            fp_doubt_here(in, "the quotes inside an expansion can be read in two ways");
    in->at = end + (*end != '\0');
}

/* Up to and past the `closer` of ${ }, $[ ] or (( )). `opener` nests, unless it is NUL. */
static void read_enclosed(fp_reader *in, char opener, char closer)
{
    fp_spelling unused = { 0 };
    for (int open = 1; open > 0;) {
        const char *at = in->at;
        if (!*at) {
            fp_doubt_here(in, "an expansion is left open");
            return;
        }
        if (*at == '$' || *at == '`') {
            fp_read_expansion(in, &unused, false);
        } else if (*at == '\'') {
            skip_unsure_quotes(in, closer);
        } else if (*at == '"') {
            in->at++;
            fp_read_quoted(in, &unused, '"');
        } else if (!opener && strchr("<>", *at) && at[1] == '(') {
            fp_read_substitution(in);
        } else {
            open += (*at == opener) - (*at == closer);
            in->at += *at == '\\' && at[1] ? 2 : 1;
        }
    }
}

void fp_read_arithmetic(fp_reader *in)
{
    in->at += 2;
    read_enclosed(in, '(', ')');
    if (*in->at != ')')
        fp_doubt_here(in, "the end of a (( is unclear");
    in->at += *in->at == ')';
}

static void read_parameter(fp_reader *in)
{
    const char *start = in->at;
    in->at += 2;
    read_enclosed(in, '\0', '}');
    if (strchr(" \t\n|(\\", start[2]) || g_str_has_prefix(in->at - 3, "@P}"))
        fp_add_doubt(&in->origin, start, "the expansion can run commands");
}

static void read_backticks(fp_reader *in, bool in_quotes)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (in->at++; *in->at && *in->at != '`'; in->at++) {
        if (*in->at == '\\' && in->at[1] == '\n') {
            in->at++;
            continue;
        }
        in->at += *in->at == '\\' && in->at[1] && strchr(in_quotes ? "$`\\\"" : "$`\\", in->at[1]);
        g_string_append_c(script, *in->at);
    }
    if (!*in->at)
        fp_doubt_here(in, "a backtick is left open");
    in->at += *in->at != '\0';
    fp_read_script(in->origin, script->str);
}

/* False if the $ is only a character. */
static bool read_dollar(fp_reader *in)
{
    const char *next = in->at + 1;
    if (fp_is_arithmetic(next)) {
        in->at++;
        fp_read_arithmetic(in);
    } else if (*next == '(') {
        fp_read_substitution(in);
    } else if (*next == '{') {
        read_parameter(in);
    } else if (*next == '[' && !in->origin.is_other_shell) {
        in->at += 2;
        read_enclosed(in, '[', ']');
    } else if (*next && strchr(G_CSET_DIGITS "@*#?-$!", *next)) {
        in->at += 2;
    } else {
        if (next[0] == '\\' && next[1] == '\n')
            fp_doubt_here(in, "a line is continued in the middle of a token");
        in->at = next + strspn(next, FP_NAME_CHARACTERS);
    }
    return in->at > next;
}

void fp_read_expansion(fp_reader *in, fp_spelling *out, bool in_quotes)
{
    const char *start = in->at;
    bool expands = true;
    in->origin.depth++;
    if (!fp_may_go_on(&in->origin))
        in->at += strlen(in->at);
    else if (*start == '`')
        read_backticks(in, in_quotes);
    else
        expands = read_dollar(in);
    in->origin.depth--;
    size_t length = (size_t)(in->at - start);
    if (out->value)
        g_string_append(out->value, expands ? FP_UNKNOWN : "$");
    if (out->written)
        g_string_append_len(out->written, start, (gssize)length);
    out->splits |= expands && (!in_quotes || (start[1] != '(' && memchr(start, '@', length)));
}
