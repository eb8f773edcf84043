/* Runs in init, which by now has no more rights than the command that it helps. */
#include "isolate/rename.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/filters/pass.h"
#include "isolate/mounts.h"
#include "isolate/seccomp.h"
#include "isolate/suspended.h"

enum {
    DEEPEST_REBUILT = 400
};

typedef struct {
    int parent;
    const char *name;
    char path[PATH_MAX];
} operand;

/* The call that is being answered. */
static struct {
    int listener;
    uint64_t id;
    bool is_last; /* the server is ending the sandbox */
} served;

/* If the sandbox is being ended, nothing else may run on while a folder is put back. */
static void heed_ending(void)
{
    if (served.is_last || poll(&(struct pollfd){ fp_server_socket, POLLRDHUP }, 1, 0) <= 0)
        return;
    served.is_last = true;
    if (getpid() == 1)
        kill(-1, SIGKILL);
}

static bool is_awaited(void)
{
    heed_ending();
    if (!served.is_last && ioctl(served.listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &served.id) == 0)
        return true;
    errno = EINTR;
    return false;
}

static int rename_unheard(int from, const char *name, int to, const char *new_name, unsigned flags)
{
    return (int)syscall(SYS_renameat2, from, name, to, new_name, flags, FP_PASS);
}

static int rebuild(int parent, const char *name, int depth);

/* Moving a folder to another parent rewrites its "..", which takes the right to write to it. */
static int move_folder(int from, const char *name, int to, int depth)
{
    struct stat st;
    if (fstatat(from, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    bool locked = (st.st_mode & S_IRWXU) != S_IRWXU;
    if (locked && fchmodat(from, name, st.st_mode | S_IRWXU, 0) < 0)
        return -1;
    int status = rename_unheard(from, name, to, name, 0);
    if (status < 0 && errno == EXDEV && rebuild(from, name, depth + 1) == 0)
        status = rename_unheard(from, name, to, name, 0);
    return locked && fchmodat(status == 0 ? to : from, name, st.st_mode, 0) < 0 ? -1 : status;
}

static const struct dirent *next_entry(DIR *listing)
{
    const struct dirent *entry;
    do
        entry = readdir(listing);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

static int move_entry(int from, const char *name, int to, int depth)
{
    if (rename_unheard(from, name, to, name, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EXDEV || errno == EACCES ? move_folder(from, name, to, depth) : -1;
}

static int move_entries(int from, int to, int depth)
{
    DIR *listing = opendir(fp_name_of_fd(from).text);
    if (!listing)
        return -1;
    int status = 0;
    for (const struct dirent *entry; status == 0 && (entry = next_entry(listing));)
        status = is_awaited() ? move_entry(from, entry->d_name, to, depth) : -1;
    closedir(listing);
    return status;
}

/* An entry whose name has been taken meanwhile stays where it is, so that neither is lost. */
static void put_entries_back(int from, int to, int depth)
{
    DIR *listing = opendir(fp_name_of_fd(from).text);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = next_entry(listing));) {
        heed_ending();
        move_entry(from, entry->d_name, to, depth);
    }
    closedir(listing);
}

static void copy_attributes(int from, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t length = listxattr(fp_name_of_fd(from).text, names, sizeof names);
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        ssize_t size = getxattr(fp_name_of_fd(from).text, name, value, sizeof value);
        if (size >= 0)
            setxattr(fp_name_of_fd(to).text, name, value, (size_t)size, 0);
    }
}

/*
 * The slow part, done first and in place, where being killed does no harm. What it cannot reach is
 * copied up when it is moved.
 */
static void copy_up_entries(int parent, const char *name, int depth)
{
    fp_autoclose int folder = fp_look_up(parent, name, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    DIR *listing = depth > DEEPEST_REBUILT ? NULL : opendir(fp_name_of_fd(folder).text);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = next_entry(listing)) && is_awaited();)
        if (syscall(SYS_fchownat, folder, entry->d_name, -1, -1, AT_SYMLINK_NOFOLLOW, FP_PASS) ==
                0 &&
            entry->d_type == DT_DIR)
            copy_up_entries(folder, entry->d_name, depth + 1);
    closedir(listing);
}

/* Swaps a folder for a new one with the same entries, mode and times. On failure it is whole. */
static int rebuild(int parent, const char *name, int depth)
{
    char spare[32];
    struct stat st;
    if (depth > DEEPEST_REBUILT) {
        errno = EXDEV;
        return -1;
    }
    snprintf(spare, sizeof spare, ".forkpen-%08x", arc4random());
    fp_autoclose int old = fp_look_up(parent, name, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (old < 0 || fstat(old, &st) < 0 || mkdirat(parent, spare, S_IRWXU) < 0)
        return -1;
    fp_autoclose int new = fp_look_up(parent, spare, RESOLVE_NO_SYMLINKS);
    int status = 0;
    copy_attributes(old, new);
    if (fchmodat(parent, name, st.st_mode | S_IRWXU, 0) < 0 || move_entries(old, new, depth) < 0 ||
        rename_unheard(parent, spare, parent, name, 0) < 0)
        status = -1;
    int cause = errno;
    if (status < 0) {
        put_entries_back(new, old, depth);
        unlinkat(parent, spare, AT_REMOVEDIR);
    }
    if (fchmodat(parent, name, st.st_mode, 0) < 0 ||
        utimensat(parent, name, (struct timespec[]){ st.st_atim, st.st_mtim }, 0) < 0)
        return -1;
    errno = cause;
    return status;
}

/* The name is taken first: a caller that the server has seen end is then found gone. */
static int rebuild_announced(const operand *folder)
{
    char usual_name[16];
    prctl(PR_GET_NAME, usual_name);
    prctl(PR_SET_NAME, FP_MOVING_NAME);
    int status = is_awaited() ? rebuild(folder->parent, folder->name, 0) : -1;
    if (served.is_last)
        _exit(0);
    prctl(PR_SET_NAME, usual_name);
    return status;
}

/* Finds the folder and name that the caller means by a descriptor and a path in its memory. */
static int locate(pid_t pid, int dir, uint64_t address, operand *found)
{
    char *path = found->path;
    if (fp_suspended_read_path(pid, address, path) < 0)
        return -1;
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
        path[--end] = '\0';
    fp_autoclose int start = fp_suspended_open(pid, *path == '/' ? AT_FDCWD : dir);
    char *slash = strrchr(path, '/');
    found->name = slash ? slash + 1 : path;
    if (slash) {
        *slash = '\0';
        found->parent = fp_look_up(start, *path ? path : "/", RESOLVE_NO_MAGICLINKS);
    } else {
        found->parent = fp_take_fd(&start);
    }
    return found->parent;
}

static void release(operand *located)
{
    fp_close(&located->parent);
}

static bool is_folder(const operand *entry)
{
    struct stat st;
    return fstatat(entry->parent, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(st.st_mode);
}

static bool on_one_mount(int a, int b)
{
    struct statx first, second;
    return statx(a, "", AT_EMPTY_PATH, STATX_MNT_ID, &first) == 0 &&
           statx(b, "", AT_EMPTY_PATH, STATX_MNT_ID, &second) == 0 &&
           first.stx_mnt_id == second.stx_mnt_id;
}

/* Only trying shows whether overlayfs will move a folder, so init makes the call itself. */
static int rename_folder(const operand *from, const operand *to, unsigned flags)
{
    const operand *const in_the_way[] = { from, flags & RENAME_EXCHANGE ? to : NULL, NULL };
    for (const operand *const *next = in_the_way;; next++) {
        if (rename_unheard(from->parent, from->name, to->parent, to->name, flags) == 0)
            return 0;
        if (errno != EXDEV || !*next)
            return -errno;
        if (!is_folder(*next))
            continue;
        copy_up_entries((*next)->parent, (*next)->name, 0);
        if (rebuild_announced(*next) < 0)
            return -errno;
    }
}

/* Returns false to leave the call to the kernel, as for every file. */
static bool take_over(const struct seccomp_notif *call, int arity, int *result)
{
    const __u64 *args = call->data.args;
    bool at = arity > 2;
    unsigned flags = arity == 5 ? (unsigned)args[4] : 0;
    __attribute__((cleanup(release))) operand from, to;
    from.parent = to.parent = -1;
    if (locate((pid_t)call->pid, at ? (int)args[0] : AT_FDCWD, args[at], &from) < 0 ||
        (flags & RENAME_WHITEOUT) || (!is_folder(&from) && !(flags & RENAME_EXCHANGE)) ||
        locate((pid_t)call->pid, at ? (int)args[2] : AT_FDCWD, args[at ? 3 : 1], &to) < 0 ||
        !on_one_mount(from.parent, to.parent))
        return false;
    *result = rename_folder(&from, &to, flags);
    return true;
}

static bool is_git(pid_t pid)
{
    char path[32], name[16] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    fp_autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    return read(file, name, sizeof name - 1) > 0 && strcmp(name, "git\n") == 0;
}

/*
 * Without root, a link to a lower layer's file shows the inode number of its new copy. `git clone`
 * takes that for an attack, and dies. Told that the link would cross devices, it copies the files.
 */
static bool link_for_git(const struct seccomp_notif *call, int arity, int *result)
{
    const __u64 *args = call->data.args;
    pid_t pid = (pid_t)call->pid;
    bool at = arity > 2;
    struct stat source, made;
    __attribute__((cleanup(release))) operand from, to;
    from.parent = to.parent = -1;
    if ((at && (int)args[4]) || !is_git(pid) ||
        locate(pid, at ? (int)args[0] : AT_FDCWD, args[at], &from) < 0 ||
        locate(pid, at ? (int)args[2] : AT_FDCWD, args[at ? 3 : 1], &to) < 0 ||
        fstatat(from.parent, from.name, &source, AT_SYMLINK_NOFOLLOW) < 0 ||
        syscall(SYS_linkat, from.parent, from.name, to.parent, to.name, 0, FP_PASS) < 0)
        return false;
    if (fstatat(to.parent, to.name, &made, AT_SYMLINK_NOFOLLOW) == 0 &&
        (made.st_ino != source.st_ino || made.st_dev != source.st_dev) &&
        unlinkat(to.parent, to.name, 0) == 0)
        *result = -EXDEV;
    return true;
}

void fp_rename_answer(int listener)
{
    struct seccomp_notif call = { 0 };
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    served.listener = listener;
    served.id = call.id;
    struct seccomp_notif_resp answer = { .id = call.id };
    fp_heard_call heard = fp_seccomp_identify(&call.data);
    if (!(heard.links ? link_for_git : take_over)(&call, heard.arity, &answer.error))
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
