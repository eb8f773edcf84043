#include "git/user_config.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "git/glob.h"

enum {
    LARGEST_FILE = 1 << 20,
    MOST_INCLUDES = 64,
};

static GString *read_settings_file(const fp_git_lookup *lookup, const char *path)
{
    if (lookup->reading)
        lookup->reading(lookup->context, path);
    return fp_read_file(AT_FDCWD, path, LARGEST_FILE);
}

static GArray *read_settings(const fp_git_lookup *lookup, const char *path)
{
    g_autoptr(GString) text = read_settings_file(lookup, path);
    return text ? fp_git_config_parse(text->str, text->len) : NULL;
}

static bool matches_folder_glob(const char *pattern, const char *text)
{
    g_autofree char *whole = g_strconcat(pattern, g_str_has_suffix(pattern, "/") ? "**" : "", NULL);
    return fp_glob_match(whole, text);
}

static bool git_dir_matches(const fp_git_lookup *lookup, const char *written, const char *file,
                            bool fold_case)
{
    bool in_home = g_str_has_prefix(written, "~/");
    g_autofree char *pattern = NULL;
    if (in_home || g_str_has_prefix(written, "./")) {
        g_autofree char *home = fp_git_config_path("~/", lookup->environment);
        g_autofree char *base = realpath(in_home ? home : file, NULL);
        g_autofree char *folder = !base || in_home ? g_strdup(base) : g_path_get_dirname(base);
        pattern = g_strconcat(folder ? folder : "", written + 1, NULL);
    } else {
        pattern = g_strconcat(*written == '/' ? "" : "**/", written, NULL);
    }
    if (!fold_case)
        return matches_folder_glob(pattern, lookup->git_dir);
    g_autofree char *folded_pattern = g_ascii_strdown(pattern, -1);
    g_autofree char *folded_dir = g_ascii_strdown(lookup->git_dir, -1);
    return matches_folder_glob(folded_pattern, folded_dir);
}

static bool branch_matches(const fp_git_lookup *lookup, const char *pattern)
{
    static const char prefix[] = "ref: refs/heads/";
    g_autofree char *path = g_build_filename(lookup->git_dir, "HEAD", NULL);
    g_autoptr(GString) head = read_settings_file(lookup, path);
    return head && g_str_has_prefix(head->str, prefix) &&
           matches_folder_glob(pattern, g_strchomp(head->str + strlen(prefix)));
}

static bool remote_matches(const fp_git_lookup *lookup, const char *pattern)
{
    g_autofree char *path = g_build_filename(lookup->common_dir, "config", NULL);
    g_autoptr(GArray) settings = read_settings(lookup, path);
    for (size_t i = 0; settings && i < settings->len; i++) {
        const fp_git_setting *setting = &g_array_index(settings, fp_git_setting, i);
        if (setting->value && g_str_has_prefix(setting->key, "remote.") &&
            g_str_has_suffix(setting->key, ".url") && fp_glob_match(pattern, setting->value))
            return true;
    }
    return false;
}

static const char *after(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Whether `key`, found in `file`, includes the file that its value names. */
static bool includes_file(const fp_git_lookup *lookup, const char *key, const char *file)
{
    const char *rest = after(key, "includeif."), *pattern;
    if (!rest || !g_str_has_suffix(rest, ".path"))
        return g_str_equal(key, "include.path");
    if (lookup->includes_all || !lookup->git_dir)
        return lookup->includes_all;
    g_autofree char *condition = g_strndup(rest, strlen(rest) - strlen(".path"));
    if ((pattern = after(condition, "gitdir:")))
        return git_dir_matches(lookup, pattern, file, false);
    if ((pattern = after(condition, "gitdir/i:")))
        return git_dir_matches(lookup, pattern, file, true);
    if ((pattern = after(condition, "onbranch:")))
        return branch_matches(lookup, pattern);
    pattern = after(condition, "hasconfig:remote.*.url:");
    return pattern && remote_matches(lookup, pattern);
}

static void add_file(const fp_git_lookup *lookup, const char *path, GArray *all, int *includes)
{
    g_autoptr(GArray) settings = path && *path == '/' ? read_settings(lookup, path) : NULL;
    for (size_t i = 0; settings && i < settings->len; i++) {
        fp_git_setting setting = g_array_index(settings, fp_git_setting, i);
        g_array_index(settings, fp_git_setting, i) = (fp_git_setting){ 0 };
        g_array_append_val(all, setting);
        if (setting.value && includes_file(lookup, setting.key, path) &&
            ++*includes <= MOST_INCLUDES) {
            g_autofree char *folder = g_path_get_dirname(path);
            g_autofree char *named = fp_git_config_path(setting.value, lookup->environment);
            g_autofree char *included = g_canonicalize_filename(named, folder);
            add_file(lookup, included, all, includes);
        }
    }
}

static bool is_true(const char *value)
{
    static const char *const falsehoods[] = { "", "0", "false", "no", "off", NULL };
    g_autofree char *folded = g_ascii_strdown(value ? value : "", -1);
    return !g_strv_contains(falsehoods, folded);
}

GArray *fp_git_user_config(const fp_git_lookup *lookup)
{
    char **environment = lookup->environment;
    const char *system = g_environ_getenv(environment, "GIT_CONFIG_SYSTEM");
    const char *global = g_environ_getenv(environment, "GIT_CONFIG_GLOBAL");
    g_autofree char *xdg = global ? NULL : fp_git_user_file("config", environment);
    g_autofree char *own = fp_git_config_path(global ? global : "~/.gitconfig", environment);
    GArray *settings = fp_git_config_parse("", 0);
    int includes = 0;
    if (!is_true(g_environ_getenv(environment, "GIT_CONFIG_NOSYSTEM")))
        add_file(lookup, system ? system : "/etc/gitconfig", settings, &includes);
    add_file(lookup, xdg, settings, &includes);
    add_file(lookup, own, settings, &includes);
    return settings;
}
