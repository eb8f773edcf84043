/*
 * The user's git name and email, from the system's and the user's settings. The repository's own
 * are visible inside and still win there; here they only decide `includeIf` conditions.
 */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "git/config.h"
#include "git/glob.h"
#include "view/git_credentials.h"
#include "view/repository.h"
#include "view/system/plan.h"

enum {
    LARGEST_FILE = 1 << 20,
    MOST_INCLUDES = 64,
};

typedef struct {
    fp_system_view *view;
    const fp_system_request *request;
    const char *git_dir; /* NULL outside a repository */
    int includes;
} resolver;

static GString *read_settings_file(const resolver *resolve, const char *path)
{
    fp_plan_depend(resolve->view, path, FP_DEPENDS_ON_CONTENT);
    return fp_read_file(AT_FDCWD, path, LARGEST_FILE);
}

static GArray *read_settings(const resolver *resolve, const char *path)
{
    g_autoptr(GString) text = read_settings_file(resolve, path);
    return text ? fp_git_config_parse(text->str, text->len) : NULL;
}

static bool matches_folder_glob(const char *pattern, const char *text)
{
    g_autofree char *whole = g_strconcat(pattern, g_str_has_suffix(pattern, "/") ? "**" : "", NULL);
    return fp_glob_match(whole, text);
}

static bool git_dir_matches(const resolver *resolve, const char *written, const char *file,
                            bool fold_case)
{
    bool in_home = g_str_has_prefix(written, "~/");
    g_autofree char *pattern = NULL;
    if (in_home || g_str_has_prefix(written, "./")) {
        g_autofree char *base = realpath(in_home ? resolve->request->home : file, NULL);
        g_autofree char *folder = !base || in_home ? g_strdup(base) : g_path_get_dirname(base);
        pattern = g_strconcat(folder ? folder : "", written + 1, NULL);
    } else {
        pattern = g_strconcat(*written == '/' ? "" : "**/", written, NULL);
    }
    if (!fold_case)
        return matches_folder_glob(pattern, resolve->git_dir);
    g_autofree char *folded_pattern = g_ascii_strdown(pattern, -1);
    g_autofree char *folded_dir = g_ascii_strdown(resolve->git_dir, -1);
    return matches_folder_glob(folded_pattern, folded_dir);
}

static bool branch_matches(const resolver *resolve, const char *pattern)
{
    static const char prefix[] = "ref: refs/heads/";
    g_autofree char *path = g_build_filename(resolve->git_dir, "HEAD", NULL);
    g_autoptr(GString) head = read_settings_file(resolve, path);
    return head && g_str_has_prefix(head->str, prefix) &&
           matches_folder_glob(pattern, g_strchomp(head->str + strlen(prefix)));
}

static bool remote_matches(const resolver *resolve, const char *pattern)
{
    const char *common = resolve->request->project->git_dir;
    g_autofree char *path = g_build_filename(common ? common : resolve->git_dir, "config", NULL);
    g_autoptr(GArray) settings = read_settings(resolve, path);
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
static bool includes_file(const resolver *resolve, const char *key, const char *file)
{
    const char *rest = after(key, "includeif."), *pattern;
    if (!rest || !resolve->git_dir || !g_str_has_suffix(rest, ".path"))
        return g_str_equal(key, "include.path");
    g_autofree char *condition = g_strndup(rest, strlen(rest) - strlen(".path"));
    if ((pattern = after(condition, "gitdir:")))
        return git_dir_matches(resolve, pattern, file, false);
    if ((pattern = after(condition, "gitdir/i:")))
        return git_dir_matches(resolve, pattern, file, true);
    if ((pattern = after(condition, "onbranch:")))
        return branch_matches(resolve, pattern);
    pattern = after(condition, "hasconfig:remote.*.url:");
    return pattern && remote_matches(resolve, pattern);
}

typedef struct {
    char *name;
    char *email;
} identity;

static void take_file(resolver *resolve, const char *path, identity *found)
{
    g_autoptr(GArray) settings = path && *path == '/' ? read_settings(resolve, path) : NULL;
    for (size_t i = 0; settings && i < settings->len; i++) {
        const fp_git_setting *setting = &g_array_index(settings, fp_git_setting, i);
        char **field = g_str_equal(setting->key, "user.name")    ? &found->name
                       : g_str_equal(setting->key, "user.email") ? &found->email
                                                                 : NULL;
        if (field) {
            g_free(*field);
            *field = g_strdup(setting->value);
        } else if (setting->value && includes_file(resolve, setting->key, path) &&
                   ++resolve->includes <= MOST_INCLUDES) {
            g_autofree char *folder = g_path_get_dirname(path);
            g_autofree char *named =
                fp_git_config_path(setting->value, resolve->request->environment);
            g_autofree char *included = g_canonicalize_filename(named, folder);
            take_file(resolve, included, found);
        }
    }
}

static identity resolve_identity(resolver *resolve)
{
    char **environment = resolve->request->environment;
    const char *system = g_environ_getenv(environment, "GIT_CONFIG_SYSTEM");
    const char *global = g_environ_getenv(environment, "GIT_CONFIG_GLOBAL");
    g_autofree char *xdg = global ? NULL : fp_git_user_file("config", environment);
    g_autofree char *own = g_build_filename(resolve->request->home, ".gitconfig", NULL);
    identity found = { .email = g_strdup(g_environ_getenv(environment, "EMAIL")) };
    if (!g_environ_getenv(environment, "GIT_CONFIG_NOSYSTEM"))
        take_file(resolve, system ? system : "/etc/gitconfig", &found);
    take_file(resolve, xdg, &found);
    take_file(resolve, global ? global : own, &found);
    return found;
}

void fp_plan_git_identity(fp_system_view *view, const fp_system_request *request)
{
    const char *work_tree = request->project ? request->project->path : NULL;
    g_autofree char *dot_git = work_tree ? g_build_filename(work_tree, ".git", NULL) : NULL;
    if (dot_git)
        fp_plan_depend(view, dot_git, FP_DEPENDS_ON_IDENTITY);
    g_autofree char *git_dir = work_tree ? fp_repository_named(work_tree) : NULL;
    resolver resolve = { view, request };
    if (git_dir && (request->project->git_dir || fp_path_within(git_dir, work_tree)))
        resolve.git_dir = git_dir;

    identity found = resolve_identity(&resolve);
    g_autoptr(GString) text = g_string_new("[user]\n");
    if (found.name)
        fp_git_append_setting(text, "name", found.name);
    if (found.email)
        fp_git_append_setting(text, "email", found.email);
    /* Inside root's sandboxes files have another owner, which would make git read them all. */
    if (request->image || request->uid != geteuid())
        g_string_append(text, "[core]\n\tcheckStat = minimal\n");
    fp_plan_add(view, FP_VIEW_FILE, "/etc/gitconfig", text->str);
    g_free(found.name);
    g_free(found.email);
}

char *fp_system_git_settings(const fp_system_request *request)
{
    fp_system_request of_copies = *request;
    of_copies.uid = (uid_t)-1; /* so that git does not go by inodes and owners */
    fp_system_view *view = fp_plan_new();
    fp_plan_git_identity(view, &of_copies);
    char *text = g_strdup(g_array_index(fp_system_view_entries(view), fp_view_entry, 0).source);
    fp_system_view_free(view);
    return text;
}
