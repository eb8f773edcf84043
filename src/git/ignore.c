#include "git/ignore.h"

#include <string.h>

#include "base/bom.h"
#include "git/glob.h"

typedef struct {
    const char *pattern;
    bool negated;
    bool only_dirs;
    bool anchored; /* matches the whole path, not its last name */
    char ending;   /* the byte that every match ends with, or NUL; it rules out most at a glance */
} rule;

struct fp_ignore {
    GArray *rules;
    GStringChunk *text;
};

fp_ignore *fp_ignore_new(void)
{
    fp_ignore *rules = g_new(fp_ignore, 1);
    *rules = (fp_ignore){ g_array_new(FALSE, FALSE, sizeof(rule)), g_string_chunk_new(256) };
    return rules;
}

void fp_ignore_free(fp_ignore *rules)
{
    if (!rules)
        return;
    g_array_unref(rules->rules);
    g_string_chunk_free(rules->text);
    g_free(rules);
}

/* The line's length without a carriage return and unquoted spaces at its end. */
static size_t trimmed_length(const char *line)
{
    size_t length = strlen(line), kept = 0;
    if (length > 0 && line[length - 1] == '\r')
        length--;
    for (size_t i = 0; i < length; i++) {
        if (line[i] == ' ')
            continue;
        i += line[i] == '\\' && i + 1 < length;
        kept = i + 1;
    }
    return kept;
}

static void add_line(fp_ignore *rules, char *line)
{
    size_t length = trimmed_length(line);
    if (length == 0 || line[0] == '#')
        return;
    rule added = { .negated = line[0] == '!', .only_dirs = line[length - 1] == '/' };
    line[length - added.only_dirs] = '\0';
    line += added.negated;
    added.anchored = strchr(line, '/') != NULL;
    added.pattern = line + (line[0] == '/');
    const char *last = *added.pattern ? strchr(added.pattern, '\0') - 1 : "";
    added.ending = strchr("*?]/\\", *last) ? '\0' : *last;
    g_array_append_val(rules->rules, added);
}

void fp_ignore_add(fp_ignore *rules, const char *text)
{
    text += fp_bom_length(text);
    for (char *rest = g_string_chunk_insert(rules->text, text); rest;)
        add_line(rules, strsep(&rest, "\n"));
}

fp_ignore_verdict fp_ignore_judge(const fp_ignore *rules, const char *path, bool is_dir)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char ending = *name ? strchr(name, '\0')[-1] : '\0';
    for (size_t i = rules->rules->len; i-- > 0;) {
        const rule *tried = &g_array_index(rules->rules, rule, i);
        if ((is_dir || !tried->only_dirs) && (!tried->ending || tried->ending == ending) &&
            fp_glob_match(tried->pattern, tried->anchored ? path : name))
            return tried->negated ? FP_IGNORE_INCLUDED : FP_IGNORE_EXCLUDED;
    }
    return FP_IGNORE_SILENT;
}

bool fp_ignore_covers(const fp_ignore *rules, const char *path, bool is_dir)
{
    g_autofree char *folder = g_strdup(path);
    for (char *slash = folder; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (fp_ignore_judge(rules, folder, true) == FP_IGNORE_EXCLUDED)
            return true;
    }
    return fp_ignore_judge(rules, path, is_dir) == FP_IGNORE_EXCLUDED;
}
