#include "store/attributes.h"

#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/files.h"

static int open_nearest(int root, const char *path, bool *exact)
{
    g_autofree char *tried = g_strdup(path);
    for (*exact = true;; *exact = false) {
        int fd = fp_open_beneath(root, tried, O_PATH | (*exact ? 0 : O_DIRECTORY), 0);
        if (fd >= 0 || !*tried)
            return fd;
        char *slash = strrchr(tried, '/');
        *(slash ? slash : tried) = '\0';
    }
}

/* Never file capabilities, which would give the sandbox's content the old file's privileges. */
void fp_attributes_copy_extended(int from, int to)
{
    fp_fd_name source = fp_name_of_fd(from), target = fp_name_of_fd(to);
    ssize_t size = listxattr(source.text, NULL, 0);
    if (size <= 0)
        return;
    g_autofree char *names = g_malloc((size_t)size), *value = g_malloc(XATTR_SIZE_MAX);
    size = listxattr(source.text, names, (size_t)size);
    for (const char *name = names; name - names < size; name += strlen(name) + 1) {
        bool carried = g_str_has_prefix(name, "user.") || g_str_has_prefix(name, "system.") ||
                       g_str_equal(name, "security.selinux");
        ssize_t length = carried ? getxattr(source.text, name, value, XATTR_SIZE_MAX) : -1;
        if (length >= 0)
            setxattr(target.text, name, value, (size_t)length, 0);
    }
}

int fp_attributes_inherit(int made, mode_t mode, int root, const char *path)
{
    bool exact = false;
    struct stat model, own;
    fp_autoclose int host = path ? open_nearest(root, path, &exact) : -1;
    if (fstat(path ? host : root, &model) < 0 || fstat(made, &own) < 0)
        return -1;
    /* An ordinary user can give away nothing but the group, and only to one of their own. */
    if ((own.st_uid != model.st_uid || own.st_gid != model.st_gid) &&
        fchownat(made, "", model.st_uid, model.st_gid, AT_EMPTY_PATH) < 0 &&
        fchownat(made, "", (uid_t)-1, model.st_gid, AT_EMPTY_PATH) < 0 && errno != EPERM &&
        errno != EINVAL)
        return -1;
    if (S_ISLNK(mode))
        return 0;
    bool replaces_file = exact && S_ISREG(mode) && S_ISREG(model.st_mode);
    if (replaces_file)
        fp_attributes_copy_extended(host, made);
    mode_t shares_group = S_ISDIR(mode) && S_ISDIR(model.st_mode) ? model.st_mode & S_ISGID : 0;
    mode = (mode & ACCESSPERMS) | shares_group;
    return !replaces_file && mode == (own.st_mode & ALLPERMS) ? 0 : fchmod(made, mode);
}
