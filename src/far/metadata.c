#include "far/metadata.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <utime.h>

#include "base/files.h"
#include "base/path.h"
#include "isolate/mounts.h"
#include "isolate/seccomp.h"
#include "isolate/suspended.h"

enum {
    NONE = -1
};

typedef enum {
    MODE,
    OWNER,
    SECONDS,
    MICROSECONDS,
    NANOSECONDS,
} change_kind;

/* Which of a call's arguments is which. */
typedef struct {
    int number;
    change_kind kind;
    int dir, path, value, flags;
    int fixed_flags;
} signature;

static const signature signatures[] = {
    { SYS_fchmod, MODE, 0, NONE, 1, NONE },
    { SYS_fchmodat, MODE, 0, 1, 2, NONE },
    { SYS_fchown, OWNER, 0, NONE, 1, NONE },
    { SYS_fchownat, OWNER, 0, 1, 2, 4 },
    { SYS_utimensat, NANOSECONDS, 0, 1, 2, 3 },
#ifdef SYS_chmod
    { SYS_chmod, MODE, NONE, 0, 1, NONE },
    { SYS_chown, OWNER, NONE, 0, 1, NONE },
    { SYS_lchown, OWNER, NONE, 0, 1, NONE, AT_SYMLINK_NOFOLLOW },
    { SYS_utime, SECONDS, NONE, 0, 1, NONE },
    { SYS_utimes, MICROSECONDS, NONE, 0, 1, NONE },
    { SYS_futimesat, MICROSECONDS, 0, 1, 2, NONE },
#endif
};

static int listener;
static const char *folder;

static int refuse(int errnum)
{
    errno = errnum;
    return -1;
}

/* libc reaches a file that it holds by way of /proc/self, which here would be the warden. */
static const char *skip_own_descriptor(const char *path, int *dir)
{
    int number, length = 0;
    if (sscanf(path, "/proc/self/fd/%9d%n", &number, &length) != 1 ||
        (path[length] && path[length] != '/'))
        return path;
    *dir = number;
    return path + length + strspn(path + length, "/");
}

static int open_subject(const struct seccomp_notif *call, const signature *form)
{
    char given[PATH_MAX] = "";
    const __u64 *args = call->data.args;
    int dir = form->dir == NONE ? AT_FDCWD : (int)args[form->dir];
    int flags = form->flags == NONE ? form->fixed_flags : (int)args[form->flags];
    bool has_path = form->path != NONE && args[form->path];
    if (has_path && fp_suspended_read_path((pid_t)call->pid, args[form->path], given) < 0)
        return refuse(EFAULT);
    if (has_path ? !*given && !(flags & AT_EMPTY_PATH) : dir == AT_FDCWD)
        return refuse(has_path ? ENOENT : EFAULT);
    const char *path = skip_own_descriptor(given, &dir);
    fp_autoclose int start = fp_suspended_open((pid_t)call->pid, *path == '/' ? AT_FDCWD : dir);
    if (start < 0 || !*path)
        return start < 0 ? refuse(errno == ENOENT ? EBADF : EPERM) : fp_take_fd(&start);
    struct open_how how = { O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0),
                            .resolve = RESOLVE_NO_MAGICLINKS };
    return (int)syscall(SYS_openat2, start, path, &how, sizeof how);
}

/* The folder's own mode keeps other users out, and so is not the command's to change. */
static bool is_beneath_folder(int subject)
{
    g_autofree char *path = g_file_read_link(fp_name_of_fd(subject).text, NULL);
    return path && fp_path_within(path, folder) && !g_str_equal(path, folder);
}

static int set_times(pid_t pid, const char *subject, change_kind kind, uint64_t address)
{
    union {
        struct utimbuf seconds;
        struct timeval microseconds[2];
        struct timespec nanoseconds[2];
    } times;
    size_t size = kind == SECONDS ? sizeof times.seconds : sizeof times;
    if (!address)
        return utimensat(AT_FDCWD, subject, NULL, 0);
    if (fp_suspended_read(pid, address, &times, size) < 0)
        return refuse(EFAULT);
    return kind == SECONDS        ? utime(subject, &times.seconds)
           : kind == MICROSECONDS ? utimes(subject, times.microseconds)
                                  : utimensat(AT_FDCWD, subject, times.nanoseconds, 0);
}

static int change(const struct seccomp_notif *call, const signature *form)
{
    const __u64 *value = &call->data.args[form->value];
    fp_autoclose int subject = open_subject(call, form);
    if (subject < 0 || ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return -1;
    if (!is_beneath_folder(subject))
        return refuse(EPERM);
    if (form->kind == OWNER)
        return fchownat(subject, "", (uid_t)value[0], (gid_t)value[1], AT_EMPTY_PATH);
    return form->kind == MODE
               ? chmod(fp_name_of_fd(subject).text, (mode_t)*value)
               : set_times((pid_t)call->pid, fp_name_of_fd(subject).text, form->kind, *value);
}

/* libc does without fchmodat2. 32-bit programs, whose arguments differ, do without all of them. */
static int answer(const struct seccomp_notif *call)
{
    for (size_t i = 0; fp_seccomp_is_native(&call->data) && i < G_N_ELEMENTS(signatures); i++)
        if (signatures[i].number == call->data.nr)
            return change(call, &signatures[i]);
    return refuse(ENOSYS);
}

static void *serve(G_GNUC_UNUSED void *nothing)
{
    for (struct pollfd calls = { listener, POLLIN }; !(calls.revents & POLLHUP);) {
        struct seccomp_notif call = { 0 };
        if (poll(&calls, 1, -1) < 0 || !(calls.revents & POLLIN) ||
            ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            continue;
        struct seccomp_notif_resp reply = { call.id, .error = answer(&call) < 0 ? -errno : 0 };
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return NULL;
}

int fp_metadata_start(int calls, const char *place)
{
    pthread_t thread;
    listener = calls;
    folder = place;
    errno = pthread_create(&thread, NULL, serve, NULL);
    return errno ? -1 : 0;
}
