#include "git/refs.h"

#include <git2.h>
#include <string.h>

#include "git/library.h"

static const char symbolic[] = "ref: ";

/* The length of the object name that `text` starts with, or 0. */
static size_t object_name_length(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return length == 40 || length == 64 ? length : 0;
}

bool fp_git_ref_name_is_valid(const char *name)
{
    int valid = 0;
    fp_git_library_start();
    return g_str_has_prefix(name, "refs/") && git_reference_name_is_valid(&valid, name) == 0 &&
           valid;
}

const char *fp_git_ref_target(const char *value)
{
    return value && g_str_has_prefix(value, symbolic) ? value + strlen(symbolic) : NULL;
}

char *fp_git_ref_value(const GString *text)
{
    g_autofree char *value = text ? g_strchomp(g_strdup(text->str)) : NULL;
    const char *target = fp_git_ref_target(value);
    bool valid = target ? fp_git_ref_name_is_valid(target)
                        : value && *value && !value[object_name_length(value)];
    return valid ? g_steal_pointer(&value) : NULL;
}

/* The lines that are not empty. Not g_strsplit, whose time under a sanitizer is quadratic. */
static GPtrArray *lines_of(const GString *text)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = text ? text->str : "", *end; *at; at = end + (*end != '\0'))
        if ((end = strchrnul(at, '\n')) > at)
            g_ptr_array_add(lines, g_strndup(at, (size_t)(end - at)));
    return lines;
}

/* What follows an object's name and a space, or NULL. */
static const char *after_object(const char *line)
{
    size_t length = object_name_length(line);
    return length && line[length] == ' ' ? line + length + 1 : NULL;
}

GHashTable *fp_git_packed_refs(const GString *text)
{
    GHashTable *refs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) lines = lines_of(text);
    for (guint i = 0; i < lines->len; i++) {
        const char *line = lines->pdata[i], *name = after_object(line);
        if (name)
            g_hash_table_insert(refs, g_strdup(name), g_strndup(line, object_name_length(line)));
    }
    return refs;
}

GString *fp_git_packed_refs_without(const GString *text, GHashTable *names)
{
    GString *kept = g_string_new(NULL);
    g_autoptr(GPtrArray) lines = lines_of(text);
    bool dropping = false;
    for (guint i = 0; i < lines->len; i++) {
        const char *line = lines->pdata[i], *name = after_object(line);
        /* A line that starts with a caret belongs to the tag above it. */
        if (*line != '^')
            dropping = name && g_hash_table_contains(names, name);
        if (!dropping)
            g_string_append_printf(kept, "%s\n", line);
    }
    return kept;
}

/* An entry is "OLD NEW WHO WHEN\tWHY". It is known without OLD, which dropping another rewrites. */
static const char *identity(const char *line)
{
    const char *rest = after_object(line);
    return rest && after_object(rest) ? rest : NULL;
}

static GHashTable *identities(const GPtrArray *lines)
{
    GHashTable *set = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < lines->len; i++)
        if (identity(lines->pdata[i]))
            g_hash_table_add(set, (char *)identity(lines->pdata[i]));
    return set;
}

static char *newest_entry(const GString *log)
{
    const char *newline = log && log->len > 1 ? memrchr(log->str, '\n', log->len - 1) : NULL;
    return g_strdup(log ? identity(newline ? newline + 1 : log->str) : NULL);
}

char *fp_git_reflog_tip(const GString *log)
{
    g_autofree char *entry = newest_entry(log);
    return entry ? g_strndup(entry, object_name_length(entry)) : NULL;
}

bool fp_git_reflog_reaches(const GString *log, const GString *other)
{
    g_autofree char *entry = newest_entry(other);
    return log && entry && strstr(log->str, entry);
}

/* Git counts back through OLD, so after a gap that has to be the NEW of the entry before. */
static void append_entry(GString *log, const char *line, bool after_gap)
{
    size_t length = object_name_length(line);
    g_autofree char *tip = after_gap ? fp_git_reflog_tip(log) : NULL;
    g_autofree char *old = tip ? g_strdup(tip) : after_gap ? g_strnfill(length, '0') : NULL;
    g_string_append_printf(log, "%s%s\n", old ? old : "", line + (old ? length : 0));
}

GString *fp_git_reflog_merge(const GString *base, const GString *ours, const GString *theirs)
{
    g_autoptr(GPtrArray) old = lines_of(base), our = lines_of(ours), their = lines_of(theirs);
    g_autoptr(GHashTable) in_base = identities(old), in_ours = identities(our),
                          in_theirs = identities(their);
    GString *merged = g_string_new(NULL);
    bool gap = false;
    for (guint i = 0; i < their->len; i++) {
        const char *entry = identity(their->pdata[i]);
        bool dropped = !entry || (g_hash_table_contains(in_base, entry) &&
                                  !g_hash_table_contains(in_ours, entry));
        if (!dropped)
            append_entry(merged, their->pdata[i], gap);
        gap = dropped;
    }
    gap = merged->len > 0;
    for (guint i = 0; i < our->len; i++) {
        const char *entry = identity(our->pdata[i]);
        if (entry && !g_hash_table_contains(in_base, entry) &&
            !g_hash_table_contains(in_theirs, entry)) {
            append_entry(merged, our->pdata[i], gap);
            gap = false;
        }
    }
    return merged;
}
