/*
 * The user's git name and email, from the system's and the user's settings. The repository's own
 * are visible inside and still win there; here they only decide `includeIf` conditions.
 */
#include "base/files.h"
#include "git/user_config.h"
#include "view/repository.h"
#include "view/system/plan.h"

static void depend_on(void *view, const char *path)
{
    fp_plan_depend(view, path, FP_DEPENDS_ON_CONTENT);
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
        g_environ_setenv(g_strdupv(request->environment), "HOME", request->home, TRUE);
    fp_git_lookup lookup = { environment, .reading = depend_on, .context = view };
    if (git_dir && (common || fp_path_within(git_dir, work_tree))) {
        lookup.git_dir = git_dir;
        lookup.common_dir = common ? common : git_dir;
    }

    g_autoptr(GArray) settings = fp_git_user_config(&lookup);
    const char *name = fp_git_config_get(settings, "user.name");
    const char *email = fp_git_config_get(settings, "user.email");
    email = email ? email : g_environ_getenv(environment, "EMAIL");
    g_autoptr(GString) text = g_string_new("[user]\n");
    if (name)
        fp_git_append_setting(text, "name", name);
    if (email)
        fp_git_append_setting(text, "email", email);
    /* Inside root's sandboxes files have another owner, which would make git read them all. */
    if (request->image || request->uid != geteuid())
        g_string_append(text, "[core]\n\tcheckStat = minimal\n");
    fp_plan_add(view, FP_VIEW_FILE, "/etc/gitconfig", text->str);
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
