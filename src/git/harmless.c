#include "git/harmless.h"

#include <fnmatch.h>
#include <string.h>

/* clang-format off */
static const char *const harmless_keys[] = {
    "core.repositoryformatversion", "core.filemode", "core.logallrefupdates", "core.ignorecase",
    "core.symlinks", "core.precomposeunicode", "core.autocrlf", "core.eol", "core.safecrlf",
    "core.quotepath", "core.abbrev", "core.sparsecheckout", "core.sparsecheckoutcone",
    "core.untrackedcache", "core.splitindex", "index.sparse", "index.version",
    "extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig",
    "user.name", "user.email", "init.defaultbranch", "advice.*", "color.*", "gc.auto",
    "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base",
    "remote.*.fetch", "remote.*.tagopt", "fetch.prune", "pull.rebase", "pull.ff", "merge.ff",
    "merge.conflictstyle", "push.default", "push.autosetupremote", "rerere.enabled",
    "submodule.*.active", "lfs.repositoryformatversion",
};
/* clang-format on */

static bool matches(const char *pattern, const fp_git_setting *setting)
{
    return fnmatch(pattern, setting->key, 0) == 0;
}

bool fp_git_setting_is_harmless(const fp_git_setting *setting)
{
    const char *value = setting->value ? setting->value : "";
    for (size_t i = 0; i < G_N_ELEMENTS(harmless_keys); i++)
        if (matches(harmless_keys[i], setting))
            return true;
    if (matches("core.bare", setting))
        return g_str_equal(value, "false");
    /* A remote's name, where a URL or a path could stand too. */
    return matches("branch.*.remote", setting) && !strpbrk(value, ":/");
}

/* Any other URL may name a helper program, or a local repository with hooks of its own. */
bool fp_git_setting_adds_plain_remote(const fp_git_setting *setting, GHashTable *old_keys)
{
    static const char *const schemes[] = { "https://", "http://", "ssh://git@", "git@" };
    if (!matches("remote.*.url", setting) || !setting->value ||
        g_hash_table_contains(old_keys, setting->key))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++)
        if (g_str_has_prefix(setting->value, schemes[i]))
            return true;
    return false;
}

static const fp_git_setting *next_risky(const GArray *settings, size_t *at, GHashTable *old_keys)
{
    while (settings && *at < settings->len) {
        const fp_git_setting *setting = &g_array_index(settings, fp_git_setting, (*at)++);
        if (!fp_git_setting_is_harmless(setting) &&
            !fp_git_setting_adds_plain_remote(setting, old_keys))
            return setting;
    }
    return NULL;
}

/* Order counts, and so does a removal: either can bring back a value that was overridden. */
const char *fp_git_config_risk(const GArray *before, const GArray *after)
{
    g_autoptr(GHashTable) old_keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; before && i < before->len; i++)
        g_hash_table_add(old_keys, g_array_index(before, fp_git_setting, i).key);
    for (size_t in_before = 0, in_after = 0;;) {
        const fp_git_setting *old = next_risky(before, &in_before, old_keys);
        const fp_git_setting *new = next_risky(after, &in_after, old_keys);
        if (!old || !new)
            return old ? old->key : new ? new->key : NULL;
        if (!g_str_equal(old->key, new->key) || g_strcmp0(old->value, new->value) != 0)
            return new->key;
    }
}
