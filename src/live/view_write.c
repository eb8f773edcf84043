#include "live/view_write.h"

#include <sys/fsuid.h>

#include "base/id.h"
#include "base/state.h"

enum {
    NS_PER_SECOND = 1000000000
};

static int make_file(int folder, const char *name, const fp_version *version, const GString *bytes)
{
    struct timespec time = { version->mtime_ns / NS_PER_SECOND, version->mtime_ns % NS_PER_SECOND };
    const struct timespec times[] = { time, time };
    if (S_ISLNK(version->mode))
        return symlinkat(bytes->str, folder, name) < 0
                   ? -1
                   : utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
    fp_autoclose int fd =
        fp_open_beneath(folder, name, O_WRONLY | O_CREAT | O_EXCL, version->mode & ACCESSPERMS);
    return fd < 0 || fp_write_all(fd, bytes->str, bytes->len) < 0 ? -1 : futimens(fd, times);
}

static int make_folder(int parent, const char *name, mode_t mode)
{
    if (mkdirat(parent, name, mode) < 0 && errno != EEXIST)
        return -1;
    fp_autoclose int made = fp_open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
    return made < 0 ? -1 : chmod(fp_name_of_fd(made).text, mode);
}

static int write_entry(int view, const char *path, const fp_version *version, const GString *bytes)
{
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    fp_autoclose int folder = fp_open_beneath(view, parent, O_PATH | O_DIRECTORY, 0);
    if (folder < 0)
        return -1;
    if (!version->mode)
        return unlinkat(folder, name, 0) == 0 ? 0 : unlinkat(folder, name, AT_REMOVEDIR);
    if (S_ISDIR(version->mode))
        return make_folder(folder, name, version->mode & ALLPERMS);
    g_autofree char *draft = g_strconcat(".forkpen-", fp_id_new().text, NULL);
    if (make_file(folder, draft, version, bytes) == 0 && renameat(folder, draft, folder, name) == 0)
        return 0;
    unlinkat(folder, draft, 0);
    return -1;
}

/* Root has no id in the sandbox, so it could own nothing there. These ids are the thread's own. */
int fp_view_write(int view, const char *path, const fp_version *version, const GString *bytes)
{
    int group = setfsgid(fp_state.sandbox_gid), user = setfsuid(fp_state.sandbox_uid);
    int status = write_entry(view, path, version, bytes);
    setfsuid((uid_t)user);
    setfsgid((gid_t)group);
    return status;
}
