#include "isolate/mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "isolate/failure.h"

int fp_look_up(int dir, const char *path, uint64_t resolve)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = resolve };
    long fd;
    /* A mount or rename anywhere on the machine makes a confined walk through ".." start over. */
    do
        fd = syscall(SYS_openat2, dir, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return (int)fd;
}

int fp_make_parent(int root, const char *path, uint64_t resolve, const char **name)
{
    char parent[PATH_MAX];
    *name = strrchr(path, '/') + 1;
    int length = (int)(*name - path);
    snprintf(parent, sizeof parent, "%.*s", length > 1 ? length - 1 : 1, path);
    return fp_make_place(root, parent, true, resolve);
}

int fp_make_place(int root, const char *path, bool is_folder, uint64_t resolve)
{
    int place = fp_look_up(root, path, resolve);
    if (place >= 0 || errno != ENOENT)
        return place;
    const char *name;
    fp_autoclose int parent = fp_make_parent(root, path, resolve, &name);
    if (parent < 0 ||
        (is_folder ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0)) < 0)
        return -1;
    return fp_look_up(root, path, resolve);
}

void fp_attach(int mount_fd, int root, const char *path, uint64_t resolve)
{
    struct stat st;
    MUST(fstat(mount_fd, &st), "examine %s", path);
    fp_autoclose int place =
        MUST(fp_make_place(root, path, S_ISDIR(st.st_mode), resolve), "make room for %s", path);
    MUST(move_mount(mount_fd, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
         "mount %s", path);
}

int fp_clone_mount(int dir, const char *path, unsigned recursive, uint64_t attributes)
{
    struct mount_attr attr = { .attr_set = attributes };
    fp_autoclose int clone =
        open_tree(dir, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | recursive);
    if (clone < 0 ||
        (attributes && mount_setattr(clone, "", AT_EMPTY_PATH | recursive, &attr, sizeof attr) < 0))
        return -1;
    return fp_take_fd(&clone);
}

static int write_proc(const char *process, const char *file, const char *text)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/%s", process, file);
    fp_autoclose int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fp_write_all(fd, text, strlen(text));
}

int fp_write_id_maps(const char *process, uid_t inner_uid, uid_t outer_uid, gid_t inner_gid,
                     gid_t outer_gid)
{
    char uids[32], gids[32];
    snprintf(uids, sizeof uids, "%u %u 1", inner_uid, outer_uid);
    snprintf(gids, sizeof gids, "%u %u 1", inner_gid, outer_gid);
    if (write_proc(process, "setgroups", "deny") < 0 || write_proc(process, "uid_map", uids) < 0)
        return -1;
    return write_proc(process, "gid_map", gids);
}

/* An idmapped mount takes its mapping from a user namespace, which only a process can create. */
static int open_mapping(const struct stat *owner, uid_t uid, gid_t gid)
{
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (holder == 0)
        _exit(0);
    if (holder < 0)
        return -1;
    /* Until it is reaped, its entries in /proc still lead to the namespace. */
    char process[16], path[64];
    snprintf(process, sizeof process, "%d", holder);
    snprintf(path, sizeof path, "/proc/%s/ns/user", process);
    int mapping = fp_write_id_maps(process, owner->st_uid, uid, owner->st_gid, gid) < 0
                      ? -1
                      : open(path, O_RDONLY | O_CLOEXEC);
    waitpid(holder, NULL, 0);
    return mapping;
}

int fp_map_owner(int mount_fd, uid_t uid, gid_t gid)
{
    struct stat owner;
    fp_autoclose int mapping = fstat(mount_fd, &owner) < 0 ? -1 : open_mapping(&owner, uid, gid);
    if (mapping < 0)
        return -1;
    struct mount_attr attr = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)mapping };
    return mount_setattr(mount_fd, "", AT_EMPTY_PATH, &attr, sizeof attr);
}
