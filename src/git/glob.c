#include "git/glob.h"

#include <glib.h>
#include <string.h>

static bool in_class(const char *name, size_t length, char c)
{
    const struct {
        const char *name;
        bool holds;
    } classes[] = {
        { "alnum", g_ascii_isalnum(c) },    { "alpha", g_ascii_isalpha(c) },
        { "blank", c == ' ' || c == '\t' }, { "cntrl", g_ascii_iscntrl(c) },
        { "digit", g_ascii_isdigit(c) },    { "graph", g_ascii_isgraph(c) },
        { "lower", g_ascii_islower(c) },    { "print", g_ascii_isprint(c) },
        { "punct", g_ascii_ispunct(c) },    { "space", g_ascii_isspace(c) },
        { "upper", g_ascii_isupper(c) },    { "xdigit", g_ascii_isxdigit(c) },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        if (strlen(classes[i].name) == length && memcmp(classes[i].name, name, length) == 0)
            return classes[i].holds;
    return false;
}

/* Reads one character, quoted or not. At the end of the pattern it is NUL. */
static unsigned char take_literal(const char **pattern)
{
    if (**pattern == '\\')
        ++*pattern;
    return **pattern ? *(*pattern)++ : '\0';
}

/* `pattern` starts after the opening bracket. */
static const char *match_set(const char *pattern, char c)
{
    bool negated = *pattern == '!' || *pattern == '^', found = false;
    pattern += negated;
    do {
        if (pattern[0] == '[' && pattern[1] == ':') {
            const char *name = pattern + 2;
            size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz");
            if (name[length] == ':' && name[length + 1] == ']') {
                found |= in_class(name, length, c);
                pattern = name + length + 2;
                continue;
            }
        }
        unsigned char low = take_literal(&pattern), high = low;
        if (!low)
            return NULL;
        if (pattern[0] == '-' && pattern[1] != ']') {
            pattern++;
            high = take_literal(&pattern);
        }
        found |= (unsigned char)c == low || (low <= (unsigned char)c && (unsigned char)c <= high);
    } while (*pattern != ']');
    return found != negated ? pattern + 1 : NULL;
}

/* The rest of the pattern if its first item matches `c`, else NULL. */
static const char *match_character(const char *pattern, char c)
{
    if (*pattern == '?')
        return c == '/' ? NULL : pattern + 1;
    if (*pattern == '[')
        return c == '/' ? NULL : match_set(pattern + 1, c);
    return take_literal(&pattern) == (unsigned char)c ? pattern : NULL;
}

typedef struct {
    const char *pattern;
    const char *path;
} position;

/* Only the latest wildcard of each kind is ever retried: it can absorb what an earlier one could.
 */
bool fp_glob_match(const char *pattern, const char *path)
{
    position at = { pattern, path }, star = { 0 }, deep = { 0 };
    while (*at.pattern || *at.path) {
        const char *next;
        if (*at.pattern == '*') {
            size_t stars = strspn(at.pattern, "*");
            bool starts_component = at.pattern == pattern || at.pattern[-1] == '/';
            at.pattern += stars;
            star = at;
            if (stars > 1 && starts_component && *at.pattern == '\0')
                return true;
            if (stars > 1 && starts_component && *at.pattern == '/') {
                at.pattern++;
                deep = at;
                star.pattern = NULL;
            }
        } else if (*at.path && (next = match_character(at.pattern, *at.path))) {
            at.pattern = next;
            if (*at.path++ == '/')
                star.pattern = NULL;
        } else if (star.pattern && *star.path && *star.path != '/') {
            star.path++;
            at = star;
        } else if (deep.pattern && (next = strchr(deep.path, '/'))) {
            deep.path = next + 1;
            at = deep;
            star.pattern = NULL;
        } else {
            return false;
        }
    }
    return true;
}
