#include "live/exposed.h"

#include "base/files.h"

static bool remove_if_exposed(int view, const char *root, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *on_host = g_build_filename(root, path, NULL);
    fp_autoclose int parent = fp_open_beneath(view, folder, O_PATH | O_DIRECTORY, 0);
    struct stat seen, secret;
    if (parent < 0 || fstatat(parent, name, &seen, AT_SYMLINK_NOFOLLOW) < 0 ||
        lstat(on_host, &secret) < 0)
        return true;
    /* The sandbox may have a file of its own by that name, or the shim a cleaned copy. */
    bool is_the_hosts = seen.st_ctim.tv_sec == secret.st_ctim.tv_sec &&
                        seen.st_ctim.tv_nsec == secret.st_ctim.tv_nsec &&
                        (seen.st_ino == secret.st_ino || S_ISDIR(seen.st_mode));
    return !is_the_hosts || fp_remove_tree(parent, name) == 0;
}

bool fp_live_remove_exposed(fp_live *live)
{
    fp_watch *watch = fp_pool_watch(live->pool, FP_TREE_PROJECT);
    if (!watch || live->settings->frozen || live->killed)
        return true;
    uint64_t generation = fp_watch_generation(watch);
    if (generation == live->swept_generation)
        return true;
    live->swept_generation = generation;
    int view = fp_workspace_view(&live->instance->workspace, FP_TREE_PROJECT);
    g_auto(GStrv) hidden = fp_watch_hidden_paths(watch, G_MAXINT);
    for (char **path = hidden; *path; path++)
        if (!remove_if_exposed(view, live->settings->project.path, *path))
            return false;
    return true;
}
