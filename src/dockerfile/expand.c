#include "dockerfile/expand.h"

#include <string.h>

enum {
    DEEPEST = 32,
    LONGEST = 4 << 20,
};

typedef struct {
    const fp_expansion *rules;
    const char *at;
    int depth;
    fp_error *err;
} scanner;

static int read_until(scanner *scan, char end, GString *out);

static char *read_name(scanner *scan)
{
    const char *start = scan->at;
    while (g_ascii_isalnum(*scan->at) || *scan->at == '_')
        scan->at++;
    return g_strndup(start, (size_t)(scan->at - start));
}

static const char *look_up(const scanner *scan, const char *name)
{
    const char *value = fp_variables_get(&scan->rules->variables, name);
    return value ? value : fp_variables_get(&scan->rules->fallbacks, name);
}

static int read_braced(scanner *scan, GString *out)
{
    g_autofree char *name = read_name(scan);
    const char *value = look_up(scan, name);
    bool minds_empty = *scan->at == ':', is_set = value && (*value || !minds_empty);
    char sign = scan->at[minds_empty];
    if (!*name || !sign || !strchr(minds_empty ? "-+?" : "-+?}", sign))
        return fp_fail(scan->err, FP_UNSUPPORTED,
                       "${%s%.20s is not supported; only ${NAME}, with :-, :+ or :?", name,
                       scan->at);
    scan->at += minds_empty + 1;
    g_autoptr(GString) word = g_string_new(NULL);
    if (sign != '}' && read_until(scan, '}', word) < 0)
        return -1;
    if (sign == '?' && !is_set)
        return fp_fail(scan->err, FP_MISSING_ARGS, "%s: %s", name,
                       word->len ? word->str : "it must be set");
    g_string_append(out, sign == '+' ? (is_set ? word->str : "") : is_set ? value : word->str);
    return 0;
}

static int read_variable(scanner *scan, GString *out)
{
    if (*scan->at == '{') {
        scan->at++;
        return read_braced(scan, out);
    }
    g_autofree char *name = read_name(scan);
    const char *value = *name ? look_up(scan, name) : "$";
    g_string_append(out, value ? value : "");
    return 0;
}

/* Within double quotes and here-documents it escapes only what is special there. */
static void read_escaped(scanner *scan, char end, GString *out)
{
    char next = *scan->at, escape = scan->rules->escape;
    bool is_special = next == '$' || next == escape || next == end;
    if (next && (is_special || (end != '"' && !scan->rules->keeps_quotes)))
        g_string_append_c(out, *scan->at++);
    else
        g_string_append_c(out, escape);
}

static int read_piece(scanner *scan, char end, GString *out)
{
    char next = *scan->at++;
    if (next == '$' && end != '\'')
        return read_variable(scan, out);
    if ((next == '"' || next == '\'') && end != '"' && end != '\'' && !scan->rules->keeps_quotes)
        return read_until(scan, next, out);
    if (next == scan->rules->escape && end != '\'')
        read_escaped(scan, end, out);
    else
        g_string_append_c(out, next);
    return 0;
}

static int read_until(scanner *scan, char end, GString *out)
{
    if (++scan->depth > DEEPEST)
        return fp_fail(scan->err, FP_TOO_LARGE, "variables are nested too deeply");
    while (*scan->at != end) {
        if (!*scan->at)
            return fp_fail(scan->err, FP_INVALID_ARGS, "a closing %c is missing", end);
        if (read_piece(scan, end, out) < 0)
            return -1;
        if (scan->rules->used + out->len > LONGEST)
            return fp_fail(scan->err, FP_TOO_LARGE, "the instruction grows past %d MiB",
                           LONGEST >> 20);
    }
    scan->at += end != '\0';
    scan->depth--;
    return 0;
}

char *fp_dockerfile_expand(const fp_expansion *rules, const char *text, fp_error *err)
{
    GString *out = g_string_new(NULL);
    return g_string_free(out, read_until(&(scanner){ rules, text, .err = err }, '\0', out) < 0);
}
