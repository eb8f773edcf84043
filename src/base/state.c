#include "base/state.h"

#include <stdlib.h>

#include "base/files.h"

/* Above the ranges that shadow and systemd hand out; the second fits a container's 65,536 ids. */
static const uid_t unused_ids[] = { 2000000000, 65533 };

fp_state_folder fp_state = { .fd = -1, .layers_fd = -1, .scratch_fd = -1 };

static bool id_is_mapped(uid_t id)
{
    g_autoptr(FILE) map = fopen("/proc/self/uid_map", "re");
    unsigned long first, count;
    while (map && fscanf(map, "%lu %*u %lu", &first, &count) == 2)
        if (id >= first && id - first < count)
            return true;
    return false;
}

static int choose_sandbox_user(fp_error *err)
{
    fp_state.sandbox_uid = geteuid();
    fp_state.sandbox_gid = getegid();
    if (fp_state.sandbox_uid != 0)
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(unused_ids); i++) {
        if (id_is_mapped(unused_ids[i])) {
            fp_state.sandbox_uid = fp_state.sandbox_gid = unused_ids[i];
            return 0;
        }
    }
    return fp_fail(err, FP_UNSUPPORTED,
                   "this user namespace has no id but root for a sandbox to use; "
                   "run forkpen as an ordinary user");
}

static int open_subfolder(const char *name, int *fd, fp_error *err)
{
    fp_close(fd);
    if (mkdirat(fp_state.fd, name, 0700) == 0 || errno == EEXIST)
        *fd = fp_open_beneath(fp_state.fd, name, O_RDONLY | O_DIRECTORY, 0);
    return *fd < 0 ? fp_fail_errno(err, "create %s/%s", fp_state.path, name) : 0;
}

int fp_state_open(const char *path, fp_error *err)
{
    fp_close(&fp_state.fd);
    g_clear_pointer(&fp_state.path, free);
    if (g_mkdir_with_parents(path, 0700) < 0 || !(fp_state.path = realpath(path, NULL)) ||
        (fp_state.fd = open(fp_state.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fp_fail_errno(err, "open the state folder %s", path);
    if (open_subfolder("layers", &fp_state.layers_fd, err) < 0 ||
        open_subfolder("scratch", &fp_state.scratch_fd, err) < 0)
        return -1;
    return choose_sandbox_user(err);
}

int fp_state_give_to_sandbox(int dir, const char *name)
{
    if (geteuid() == fp_state.sandbox_uid)
        return 0;
    return fchownat(dir, name, fp_state.sandbox_uid, fp_state.sandbox_gid,
                    AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}
