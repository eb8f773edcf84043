/*
 * The user's git name and email, and what else decides the content of a commit, from the system's
 * and the user's settings. The repository's own are visible inside and still win there; here they
 * only decide `includeIf` conditions.
 */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "git/user_config.h"
#include "view/repository.h"
#include "view/system/plan.h"

#define EXCLUDES "/etc/gitignore"
#define OF_COPIES ((uid_t)-1) /* so that git does not go by inodes and owners */

enum {
    LARGEST_EXCLUDES = 256 << 10
};

/* As `git lfs install` writes it. The user's own commands may hold anything. */
static const char lfs_filter[] = "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n"
                                 "\tsmudge = git-lfs smudge -- %f\n"
                                 "\tprocess = git-lfs filter-process\n\trequired = true\n";

static void depend_on(void *view, const char *path)
{
    fp_plan_depend(view, path, FP_DEPENDS_ON_CONTENT);
}

static void pass_on(GString *text, const GArray *settings, const char *key)
{
    const char *value = fp_git_config_get(settings, key);
    if (value)
        fp_git_append_setting(text, strchr(key, '.') + 1, value);
}

/* It is often a link into a repository of dot files, where a change could point it at a secret. */
static GString *read_excludes(fp_system_view *view, const GArray *settings, char **environment)
{
    const char *named = fp_git_config_get(settings, "core.excludesfile");
    g_autofree char *path =
        named ? fp_git_config_path(named, environment) : fp_git_user_file("ignore", environment);
    if (!path || !g_path_is_absolute(path))
        return NULL;
    depend_on(view, path);
    g_autofree char *real = realpath(path, NULL);
    return real &&
                   g_regex_match_simple("(ignore|exclude)[^/]*$", real,
                                        G_REGEX_RAW | G_REGEX_CASELESS, 0) &&
                   g_file_test(real, G_FILE_TEST_IS_REGULAR)
               ? fp_read_file(AT_FDCWD, real, LARGEST_EXCLUDES)
               : NULL;
}

void fp_plan_git_identity(fp_system_view *view, const fp_system_request *request)
{
    const char *work_tree = request->project ? request->project->path : NULL;
    g_autofree char *dot_git = work_tree ? g_build_filename(work_tree, ".git", NULL) : NULL;
    if (dot_git)
        fp_plan_depend(view, dot_git, FP_DEPENDS_ON_IDENTITY);
    g_autofree char *git_dir = work_tree ? fp_repository_named(work_tree) : NULL;
    const char *common = work_tree ? request->project->git_dir : NULL;
    g_auto(GStrv) environment =
        g_environ_setenv(g_strdupv(request->environment), "HOME", request->home, !request->image);
    fp_git_lookup lookup = { environment, .reading = depend_on, .context = view };
    if (git_dir && (common || fp_path_within(git_dir, work_tree))) {
        lookup.git_dir = git_dir;
        lookup.common_dir = common ? common : git_dir;
    }

    g_autoptr(GArray) settings = fp_git_user_config(&lookup);
    const char *email = fp_git_config_get(settings, "user.email");
    email = email ? email : g_environ_getenv(environment, "EMAIL");
    g_autoptr(GString) text = g_string_new("[user]\n");
    pass_on(text, settings, "user.name");
    if (email)
        fp_git_append_setting(text, "email", email);
    g_string_append(text, "[core]\n");
    pass_on(text, settings, "core.autocrlf");
    pass_on(text, settings, "core.eol");
    /* Inside root's sandboxes files have another owner, which would make git read them all. */
    if (request->image || request->uid != geteuid())
        g_string_append(text, "\tcheckStat = minimal\n");
    bool is_here = work_tree && request->uid != OF_COPIES;
    g_autoptr(GString) excludes = is_here ? read_excludes(view, settings, environment) : NULL;
    if (excludes)
        fp_git_append_setting(text, "excludesFile", EXCLUDES);
    if (is_here && !request->image && fp_git_config_get(settings, "filter.lfs.clean"))
        g_string_append(text, lfs_filter);
    fp_plan_add(view, FP_VIEW_FILE, "/etc/gitconfig", text->str);
    if (excludes)
        fp_plan_add(view, FP_VIEW_FILE, EXCLUDES, excludes->str);
}

char *fp_system_git_settings(const fp_system_request *request)
{
    fp_system_request of_copies = *request;
    of_copies.uid = OF_COPIES;
    fp_system_view *view = fp_plan_new();
    fp_plan_git_identity(view, &of_copies);
    char *text = g_strdup(g_array_index(fp_system_view_entries(view), fp_view_entry, 0).source);
    fp_system_view_free(view);
    return text;
}
