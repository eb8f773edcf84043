/* One word, with its quotes and escapes removed as bash removes them. */
#include "policy/shell/reader.h"

/* Where a [set] or a {list,of,words} may have opened in the value, or -1. */
typedef struct {
    gssize bracket, brace;
    bool brace_has_list;
} openings;

void fp_skip_blanks(fp_reader *in)
{
    for (;; in->at += 2) {
        in->at += strspn(in->at, " \t");
        if (in->at[0] != '\\' || in->at[1] != '\n')
            return;
    }
}

size_t fp_assignment_length(const char *text)
{
    const char *end = text + strspn(text, FP_NAME_CHARACTERS);
    if (end == text || g_ascii_isdigit(*text))
        return 0;
    if (*end == '[') {
        end += strcspn(end, "]'\"\\`" FP_METACHARACTERS);
        if (*end != ']')
            return 0;
        end++;
    }
    end += *end == '+';
    return *end == '=' ? (size_t)(end + 1 - text) : 0;
}

static void skip_operator(fp_reader *in)
{
    if (*in->at == '\n' && in->documents.length)
        fp_doubt_here(in, "a here-document starts inside a word");
    in->at++;
}

/* The parentheses of an array or of an extended pattern. */
static void read_group(fp_reader *in, bool is_array)
{
    in->origin.depth++;
    int open = 0;
    do {
        fp_skip_blanks(in);
        if (!*in->at || !fp_may_go_on(&in->origin)) {
            fp_doubt_here(in, "a parenthesis is left open");
            break;
        }
        if (is_array && *in->at == '#') {
            in->at = strchrnul(in->at, '\n');
        } else if (!fp_read_word(in, NULL, NULL)) {
            open += (*in->at == '(') - (*in->at == ')');
            if (is_array && (open > 1 || !strchr("()\n", *in->at)))
                fp_doubt_here(in, "an array holds an operator");
            skip_operator(in);
        }
    } while (open > 0);
    in->origin.depth--;
}

void fp_read_conditional(fp_reader *in)
{
    if (in->origin.is_other_shell)
        fp_doubt_here(in, "[[ means something else to shells other than bash");
    in->at += 2;
    while (fp_skip_blanks(in), *in->at && *in->at != '#' && fp_may_go_on(&in->origin)) {
        fp_word word;
        bool is_quoted;
        if (!fp_read_word(in, &word, &is_quoted))
            skip_operator(in);
        else if (!is_quoted && g_str_equal(word.value, "]]"))
            return;
    }
    fp_doubt_here(in, "the end of a [[ is unclear");
}

static void make_unknown_from(GString *value, gssize start)
{
    g_string_append(g_string_truncate(value, (size_t)start), FP_UNKNOWN);
}

static void read_plain_character(fp_reader *in, fp_spelling *out, openings *open)
{
    char character = *in->at++;
    gssize position = (gssize)out->value->len;
    fp_spell(out, character);
    if (character == '*' || character == '?') {
        make_unknown_from(out->value, position);
    } else if (character == '[' && open->bracket < 0) {
        open->bracket = position;
    } else if (character == '{' && open->brace < 0) {
        open->brace = position;
    } else if (character == ',' || (character == '.' && *in->at == '.')) {
        open->brace_has_list |= open->brace >= 0;
    } else if (character == ']' && open->bracket >= 0) {
        make_unknown_from(out->value, open->bracket);
    } else if (character == '}' && open->brace_has_list) {
        make_unknown_from(out->value, open->brace);
        out->splits = true;
    }
}

static void read_single_quoted(fp_reader *in, fp_spelling *out)
{
    if (!strchr(in->at + 1, '\''))
        fp_doubt_here(in, "a quote is left open");
    for (in->at++; *in->at && *in->at != '\''; in->at++)
        fp_spell(out, *in->at);
    in->at += *in->at != '\0';
}

/* False if none starts here. */
static bool read_quotation(fp_reader *in, fp_spelling *out)
{
    const char *at = in->at;
    if (at[0] == '\\' && !at[1])
        fp_doubt_here(in, "it ends in a backslash");
    if (at[0] == '\\' && at[1]) {
        fp_spell(out, at[1]);
        in->at += 2;
    } else if (at[0] == '\'') {
        read_single_quoted(in, out);
    } else if (at[0] == '$' && at[1] == '\'') {
        fp_read_ansi_string(in, out);
    } else if (at[at[0] == '$'] == '"') {
        in->at += 1 + (at[0] == '$');
        fp_read_quoted(in, out, '"');
    }
    return in->at > at;
}

/* The forms in which a parenthesis does not end a word. False if none starts here. */
static bool read_parentheses(fp_reader *in, fp_spelling *out, const char *word)
{
    const char *at = in->at;
    if (strchr("<>", at[0]) && at[1] == '(') {
        fp_read_substitution(in);
    } else if (strchr("@?*+!", at[0]) && at[1] == '(') {
        in->at++;
        read_group(in, false);
    } else if (at[0] == '(' && at > word && fp_assignment_length(word) == (size_t)(at - word)) {
        read_group(in, true);
    } else {
        return false;
    }
    g_string_append(out->value, FP_UNKNOWN);
    g_string_append_len(out->written, at, in->at - at);
    return true;
}

/* Bash joins lines first, so the halves of NAME=, 2> or {1..3} would mean more than they seem. */
static void read_continuation(fp_reader *in, const char *word)
{
    const char *next = in->at + 2, *after_name = next + strspn(next, FP_NAME_CHARACTERS "+");
    bool follows_name = word + strspn(word, FP_NAME_CHARACTERS "+") == in->at;
    if ((*next && strchr("(<>.", *next)) ||
        (follows_name && *after_name && strchr("=<>[\\", *after_name)))
        fp_doubt_here(in, "a line is continued in the middle of a token");
    in->at = next;
}

/* Arithmetic, `declare`, `printf -v` and others run the substitution in 'a[$(x)]'. */
static bool has_code_in_subscript(const char *value)
{
    bool in_subscript = *value == '[' && strstr(value, "]=");
    for (const char *at = value; *at; at++) {
        if (in_subscript && (*at == '`' || (*at == '$' && at[1] == '(')))
            return true;
        if (*at == ']' || (*at == '[' && at > value && strchr(FP_NAME_CHARACTERS, at[-1])))
            in_subscript = *at == '[';
    }
    return false;
}

static fp_word keep_word(const fp_reader *in, const fp_spelling *spelt, const char *start)
{
    fp_script *script = in->origin.script;
    const char *value = fp_script_string(script, spelt->value->str, spelt->value->len);
    if (fp_is_known(value) && *start != '~')
        return (fp_word){ value, value };
    return (fp_word){ value, fp_script_string(script, spelt->written->str, spelt->written->len),
                      fp_script_string(script, start, (size_t)(in->at - start)), spelt->splits };
}

bool fp_read_word(fp_reader *in, fp_word *word, bool *is_quoted)
{
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GString) written = g_string_new(NULL);
    fp_spelling out = { value, written };
    openings open = { -1, -1 };
    const char *start = in->at;
    bool has_quotes = false;
    while (*in->at) {
        if (in->at[0] == '\\' && in->at[1] == '\n') {
            read_continuation(in, start);
        } else if (read_quotation(in, &out)) {
            has_quotes = true;
        } else if (*in->at == '$' || *in->at == '`') {
            fp_read_expansion(in, &out, false);
        } else if (!read_parentheses(in, &out, start)) {
            if (strchr(FP_METACHARACTERS, *in->at))
                break;
            read_plain_character(in, &out, &open);
        }
    }
    if (has_code_in_subscript(value->str))
        fp_add_doubt(&in->origin, start, "bash may run what is quoted in the subscript");
    if (word)
        *word = keep_word(in, &out, start);
    if (is_quoted)
        *is_quoted = has_quotes;
    return in->at > start;
}
