#include "view/repository.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "git/config.h"

enum {
    LARGEST_CONFIG = 1 << 20
};

static GString *read_in(const char *folder, const char *name, size_t max_size)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return fp_read_file(AT_FDCWD, path, max_size);
}

static char *resolve_from(const char *folder, const char *path)
{
    g_autofree char *joined = g_build_filename(g_path_is_absolute(path) ? "/" : folder, path, NULL);
    return realpath(joined, NULL);
}

/* Where a one-line file that holds `prefix` and a path leads. */
static char *follow_pointer(const char *folder, const char *name, const char *prefix)
{
    g_autoptr(GString) line = read_in(folder, name, PATH_MAX);
    if (!line || !g_str_has_prefix(line->str, prefix))
        return NULL;
    line->str[strcspn(line->str, "\r\n")] = '\0';
    return resolve_from(folder, line->str + strlen(prefix));
}

char *fp_repository_named(const char *work_tree)
{
    g_autofree char *dot_git = g_build_filename(work_tree, ".git", NULL);
    struct stat st;
    if (stat(dot_git, &st) < 0)
        return NULL;
    if (S_ISDIR(st.st_mode))
        return realpath(dot_git, NULL);
    return S_ISREG(st.st_mode) ? follow_pointer(work_tree, ".git", "gitdir: ") : NULL;
}

/* The layout names the common folder, since a `commondir` file could name any. */
static char *common_folder_of_linked(const char *git_dir, const char *work_tree)
{
    g_autofree char *worktrees = g_path_get_dirname(git_dir);
    if (!g_str_has_suffix(worktrees, "/worktrees"))
        return NULL;
    g_autofree char *back = follow_pointer(git_dir, "gitdir", "");
    g_autofree char *dot_git = g_build_filename(work_tree, ".git", NULL);
    return g_strcmp0(back, dot_git) == 0 ? g_path_get_dirname(worktrees) : NULL;
}

static bool names_work_tree(const char *git_dir, const char *file, const char *work_tree)
{
    g_autoptr(GString) text = read_in(git_dir, file, LARGEST_CONFIG);
    g_autoptr(GArray) settings = text ? fp_git_config_parse(text->str, text->len) : NULL;
    const char *named = fp_git_config_get(settings, "core.worktree");
    g_autofree char *back = named ? resolve_from(git_dir, named) : NULL;
    return g_strcmp0(back, work_tree) == 0;
}

char *fp_repository_confirmed(const char *git_dir, const char *work_tree)
{
    g_autofree char *common = common_folder_of_linked(git_dir, work_tree);
    if (!common && (names_work_tree(git_dir, "config", work_tree) ||
                    names_work_tree(git_dir, "config.worktree", work_tree)))
        common = g_strdup(git_dir);
    g_autofree char *objects = common ? g_build_filename(common, "objects", NULL) : NULL;
    return objects && access(objects, F_OK) == 0 ? g_steal_pointer(&common) : NULL;
}
