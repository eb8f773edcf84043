#include "git/config_merge.h"

#include <string.h>

#include "git/harmless.h"

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

static const fp_git_setting *setting_at(const GArray *settings, size_t position)
{
    return &g_array_index(settings, fp_git_setting, position);
}

/* Each key, to its lines as they would be written. */
static GHashTable *lines_by_key(const GArray *settings)
{
    GHashTable *lines = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_text);
    for (size_t i = 0; settings && i < settings->len; i++) {
        const fp_git_setting *setting = setting_at(settings, i);
        if (!g_hash_table_contains(lines, setting->key))
            g_hash_table_insert(lines, setting->key, g_string_new(NULL));
        fp_git_append_setting(g_hash_table_lookup(lines, setting->key), "", setting->value);
    }
    return lines;
}

typedef struct {
    GHashTable *base, *ours, *theirs;
} sides;

static bool agree(GHashTable *a, GHashTable *b, const char *key)
{
    const GString *left = g_hash_table_lookup(a, key), *right = g_hash_table_lookup(b, key);
    return left && right ? g_string_equal(left, right) : left == right;
}

static bool only_ours_changed(const sides *all, const char *key)
{
    return !agree(all->ours, all->base, key) && agree(all->theirs, all->base, key);
}

/* Our settings to add, without any key of which one value is not harmless. */
static GHashTable *keys_to_take(const sides *all, const GArray *ours)
{
    GHashTable *taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < ours->len; i++)
        if (only_ours_changed(all, setting_at(ours, i)->key))
            g_hash_table_add(taken, setting_at(ours, i)->key);
    for (size_t i = 0; i < ours->len; i++)
        if (!fp_git_setting_is_harmless(setting_at(ours, i)) &&
            !fp_git_setting_adds_plain_remote(setting_at(ours, i), all->theirs))
            g_hash_table_remove(taken, setting_at(ours, i)->key);
    return taken;
}

GString *fp_git_config_merge(const GArray *base, const GArray *ours, const GString *theirs,
                             bool removes)
{
    g_autoptr(GArray) their = fp_git_config_parse(theirs->str, theirs->len);
    if (!their)
        return NULL;
    g_autoptr(GHashTable) in_base = lines_by_key(base), in_ours = lines_by_key(ours),
                          in_theirs = lines_by_key(their);
    sides all = { in_base, in_ours, in_theirs };
    g_autoptr(GHashTable) taken = keys_to_take(&all, ours);
    GString *merged = g_string_new(NULL);
    size_t done = 0;
    for (size_t i = 0; i < their->len; i++) {
        const fp_git_setting *setting = setting_at(their, i);
        bool is_removed = removes && !g_hash_table_contains(in_ours, setting->key) &&
                          only_ours_changed(&all, setting->key);
        if (fp_git_setting_is_harmless(setting) &&
            (is_removed || g_hash_table_contains(taken, setting->key))) {
            g_string_append_len(merged, theirs->str + done, (gssize)(setting->start - done));
            done = setting->end;
        }
    }
    g_string_append(merged, theirs->str + done);
    g_autoptr(GString) section = g_string_new(NULL);
    for (size_t i = 0; i < ours->len; i++) {
        const fp_git_setting *setting = setting_at(ours, i);
        if (!g_hash_table_contains(taken, setting->key))
            continue;
        /* A blank line also ends a value that the file's last backslash continues. */
        if (section->len == 0)
            g_string_append(merged, g_str_has_suffix(merged->str, "\n") ? "\n" : "\n\n");
        fp_git_append_keyed(merged, section, setting->key, setting->value);
    }
    return merged;
}
