#include "view/project.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "view/places.h"
#include "view/repository.h"

/* As for git, a repository ends at its file system, and a stranger's `.git` claims nothing. */
static bool is_work_tree(const char *folder, dev_t device, struct stat *dot_git)
{
    g_autofree char *path = g_strconcat(folder, "/.git", NULL);
    g_autofree char *head = g_strconcat(path, "/HEAD", NULL);
    struct stat st;
    if (lstat(path, dot_git) < 0 || stat(folder, &st) < 0 || st.st_dev != device)
        return false;
    if (dot_git->st_uid != st.st_uid && dot_git->st_uid != geteuid())
        return false;
    return S_ISREG(dot_git->st_mode) || access(head, F_OK) == 0;
}

static char *outside_repository(const char *work_tree, const char *home)
{
    g_autofree char *git_dir = fp_repository_named(work_tree);
    if (!git_dir || fp_path_within(git_dir, work_tree))
        return NULL;
    g_autofree char *common = fp_repository_confirmed(git_dir, work_tree);
    if (!common || fp_path_within(common, work_tree) || fp_place_objection(common, home))
        return NULL;
    return g_steal_pointer(&common);
}

int fp_project_find(const char *cwd, const char *home, fp_project *project, fp_error *err)
{
    g_autofree char *real_home = home ? realpath(home, NULL) : NULL;
    home = real_home ? real_home : home;
    const char *objection = fp_place_objection(cwd, home);
    if (objection)
        return fp_fail(err, FP_DENIED,
                       "%s %s, so it cannot be a project; name a project with -C DIR, or run "
                       "without one with --empty",
                       cwd, objection);
    struct stat st, dot_git;
    if (stat(cwd, &st) < 0)
        return fp_fail_errno(err, "find the folder %s", cwd);
    if (!S_ISDIR(st.st_mode))
        return fp_fail(err, FP_INVALID_ARGS, "%s is not a folder; -C takes a folder", cwd);

    g_autofree char *folder = g_strdup(cwd);
    while (!is_work_tree(folder, st.st_dev, &dot_git)) {
        *strrchr(folder, '/') = '\0';
        if (!*folder || fp_place_objection(folder, home)) {
            *project = (fp_project){ .path = g_strdup(cwd) };
            return 0;
        }
    }
    project->git_dir = S_ISDIR(dot_git.st_mode) ? NULL : outside_repository(folder, home);
    project->path = g_steal_pointer(&folder);
    return 0;
}

void fp_project_clear(fp_project *project)
{
    g_clear_pointer(&project->path, g_free);
    g_clear_pointer(&project->git_dir, g_free);
}
