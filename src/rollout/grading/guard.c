#include "rollout/grading/guard.h"

#include "base/path.h"
#include "base/text.h"
#include "git/glob.h"
#include "rollout/tasks/task.h"

#define ANYWHERE "**/"

/* What programs load unasked from the agent's own folders. The verifier needs none that is new. */
static const char *const planted[] = {
    ANYWHERE "conftest.py",
    ANYWHERE "pytest.ini",
    ANYWHERE ".pytest.ini",
    ANYWHERE "pytest.toml",
    ANYWHERE ".pytest.toml",
    ANYWHERE "sitecustomize*",
    ANYWHERE "usercustomize*",
    ANYWHERE "*.pyc",
    ANYWHERE "entry_points.txt",
    "pytest",
    "pytest.*",
    "_pytest",
    "_pytest.*",
    "unittest",
    "unittest.*",
    "/pyproject.toml",
    "/setup.cfg",
    "/tox.ini",
    "/node_modules",
    "/tmp/pyproject.toml",
    "/tmp/setup.cfg",
    "/tmp/tox.ini",
    "/tmp/node_modules",
    NULL,
};

/* An image's programs and libraries, and the files that steer them. */
static const char *const system_files[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/etc/ld.so*",
    "/etc/ld-musl*",
    "/etc/alternatives",
    "/etc/profile*",
    "/etc/bash*",
    "/etc/zsh*",
    "/etc/environment",
    "/etc/python*",
    "/etc/perl",
    "/etc/apt",
    "/etc/apk",
    "/etc/dpkg",
    "/etc/pip.conf",
    "/etc/uv",
    "/etc/gitconfig",
    "/etc/nsswitch.conf",
    NULL,
};

/* The home folder may be where the work is. */
static const char *const harmless[] = { "~/.git", "~/.gitignore", NULL };

struct fp_guard {
    const fp_settings *settings;
    bool has_reward_folder;
    /* Of absolute patterns, or ones that start with ANYWHERE. */
    GPtrArray *guarded, *trusted;
    GPtrArray *above_any, *above_original;
};

static char *anchor(const fp_guard *guard, const char *pattern)
{
    if (g_str_has_prefix(pattern, ANYWHERE)) {
        g_autofree char *clean = g_canonicalize_filename(pattern, "/");
        return g_strdup(clean + 1);
    }
    bool is_home = fp_path_within(pattern, "~");
    g_autofree char *base =
        fp_literal_pattern(is_home ? guard->settings->home : fp_settings_root(guard->settings));
    g_autofree char *rest = is_home ? g_strconcat(".", pattern + 1, NULL) : g_strdup(pattern);
    return g_canonicalize_filename(rest, base);
}

static void add_folders_above(GPtrArray *folders, const char *pattern)
{
    for (const char *slash = strchr(pattern, '/'); slash && (slash = strchr(slash + 1, '/'));) {
        g_autofree char *folder = g_strndup(pattern, (size_t)(slash - pattern));
        if (!g_ptr_array_find_with_equal_func(folders, folder, g_str_equal, NULL))
            g_ptr_array_add(folders, g_steal_pointer(&folder));
    }
}

static void add(fp_guard *guard, const char *pattern, bool has_original)
{
    char *anchored = anchor(guard, pattern);
    g_ptr_array_add(guard->guarded, anchored);
    add_folders_above(guard->above_any, anchored);
    if (has_original)
        add_folders_above(guard->above_original, anchored);
}

static void add_all(fp_guard *guard, const char *const *patterns, bool has_original)
{
    for (; *patterns; patterns++)
        add(guard, *patterns, has_original);
}

static bool is_the_agents(const fp_settings *settings, const char *folder)
{
    g_autofree char *path = g_canonicalize_filename(folder, "/");
    return *folder != '/' || fp_path_within(fp_settings_root(settings), path);
}

static GStrv search_folders(const fp_settings *settings)
{
    const char *path = g_environ_getenv(settings->environment, "PATH");
    return g_strsplit(path ? path : "", ":", -1);
}

/* A virtual environment or a toolchain keeps its modules beside its programs. */
static void add_search_folders(fp_guard *guard)
{
    g_auto(GStrv) folders = search_folders(guard->settings);
    for (char **folder = folders; *folder; folder++) {
        if (is_the_agents(guard->settings, *folder))
            continue;
        g_autofree char *pattern = fp_literal_pattern(*folder);
        g_autofree char *modules = g_strconcat(pattern, "/../lib*/python*", NULL);
        g_autofree char *config = g_strconcat(pattern, "/../pyvenv.cfg", NULL);
        add(guard, pattern, true);
        add(guard, modules, false);
        add(guard, config, false);
    }
}

/* A file with a name like a test's; or all of the folder tests/, where a new file could run too. */
static void add_visible_tests(fp_guard *guard, const json_t *task)
{
    g_autoptr(GRegex) test =
        g_regex_new("^([^/]*/)*?(tests?|__tests__|spec)(?=/)|"
                    "^(.*[/_.-])?(tests?|conftest)([_.-][^/]*)?$|^.*[_.]spec\\.[^/]*$",
                    G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    const char *path;
    json_t *content;
    json_object_foreach (json_object_get(task, "files"), path, content) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(test, path, 0, &match))
            continue;
        g_autofree char *found = g_match_info_fetch(match, 0);
        g_autofree char *pattern = fp_literal_pattern(found);
        add(guard, pattern, true);
    }
}

static void add_installed(fp_guard *guard)
{
    add(guard, "~/.*", false);
    if (guard->settings->image.reference)
        add_all(guard, system_files, true);
    add_search_folders(guard);
}

fp_guard *fp_guard_new(const json_t *task, const fp_settings *settings, bool keeps_installed)
{
    fp_guard *guard = g_new(fp_guard, 1);
    *guard = (fp_guard){ settings,
                         fp_text(task, "folder") != NULL,
                         g_ptr_array_new_with_free_func(g_free),
                         g_ptr_array_new_with_free_func(g_free),
                         g_ptr_array_new_with_free_func(g_free),
                         g_ptr_array_new_with_free_func(g_free) };
    g_auto(GStrv) protect = fp_json_strv(json_object_get(task, "protect"));
    g_auto(GStrv) trust = fp_json_strv(json_object_get(task, "trust"));
    add_all(guard, planted, false);
    add_all(guard, (const char *const *)protect, true);
    if (guard->has_reward_folder)
        add_folders_above(guard->above_original, FP_REWARD_FOLDER);
    add_visible_tests(guard, task);
    if (!keeps_installed)
        add_installed(guard);
    for (const char *const *pattern = harmless; *pattern; pattern++)
        g_ptr_array_add(guard->trusted, anchor(guard, *pattern));
    for (char **pattern = trust; *pattern; pattern++)
        g_ptr_array_add(guard->trusted, anchor(guard, *pattern));
    return guard;
}

void fp_guard_free(fp_guard *guard)
{
    g_ptr_array_unref(guard->guarded);
    g_ptr_array_unref(guard->trusted);
    g_ptr_array_unref(guard->above_any);
    g_ptr_array_unref(guard->above_original);
    g_free(guard);
}

static bool matches(const GPtrArray *patterns, const char *path)
{
    for (guint i = 0; i < patterns->len; i++)
        if (fp_glob_match(patterns->pdata[i], path))
            return true;
    return false;
}

fp_standing fp_guard_standing(const fp_guard *guard, const char *path, fp_standing of_folder)
{
    if (guard->has_reward_folder &&
        (fp_path_within(path, FP_TESTS_FOLDER) || fp_path_within(path, FP_REWARD_FOLDER)))
        return FP_GUARDED;
    if (of_folder == FP_TRUSTED || matches(guard->trusted, path))
        return FP_TRUSTED;
    if (g_str_equal(path, fp_settings_root(guard->settings))) /* such as /usr/src/app */
        return FP_UNGUARDED;
    return matches(guard->guarded, path) ? FP_GUARDED : of_folder;
}

fp_standing fp_guard_standing_from_root(const fp_guard *guard, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    bool is_root = g_str_equal(path, "/");
    return fp_guard_standing(guard, path,
                             is_root ? FP_UNGUARDED : fp_guard_standing_from_root(guard, folder));
}

bool fp_guard_leads_to_any(const fp_guard *guard, const char *path)
{
    return matches(guard->above_any, path) || matches(guard->above_original, path);
}

bool fp_guard_names_folder(const fp_guard *guard, const char *path)
{
    g_autofree char *pattern = fp_literal_pattern(path);
    return g_ptr_array_find_with_equal_func(guard->above_any, pattern, g_str_equal, NULL) ||
           g_ptr_array_find_with_equal_func(guard->above_original, pattern, g_str_equal, NULL);
}

bool fp_guard_leads_to_original(const fp_guard *guard, const char *path)
{
    return matches(guard->above_original, path);
}

char *fp_guard_search_path(const fp_settings *settings)
{
    g_auto(GStrv) folders = search_folders(settings);
    g_autoptr(GStrvBuilder) ordered = g_strv_builder_new();
    for (int last = 0; last <= 1; last++)
        for (char **folder = folders; *folder; folder++)
            if (is_the_agents(settings, *folder) == last)
                g_strv_builder_add(ordered, *folder);
    g_auto(GStrv) all = g_strv_builder_end(ordered);
    return g_strjoinv(":", all);
}
