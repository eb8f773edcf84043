/*
 * System calls that a filter has held up, as init and forkpen-far's warden hear of them. The
 * caller's memory is the input, and its root is the work folder, which no look-up can leave.
 */
#include <linux/openat2.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "far/metadata.h"
#include "fuzz.h"
#include "isolate/mounts.h"
#include "isolate/rename.h"
#include "isolate/seccomp.h"
#include "isolate/suspended.h"
#include "stand_in.h"

enum {
    PAGE = 4096,
    MEMORY = PAGE,        /* the address of its two pages */
    TEXTS = 2 * PAGE - 8, /* and of the input's texts, which reach across the border */
    PLACE_FD = 3,
    OUTSIDE_FD,
    FILE_FD,
};

typedef struct {
    int16_t number, args[5];
    char filler; /* of the rest of its memory */
    char unused;
} call_head;

/* Its current folder, and then its descriptors from PLACE_FD on. */
static const char *const opened[] = { "place/folder", "place", "outside", "place/file" };
static const char *const guarded[] = { ".", "place", "outside", "outside/file" };

static char memory[2 * PAGE];
static struct seccomp_notif call;
static struct seccomp_notif_resp answer;

static void suspend_call(void)
{
    call_head head = { 0 };
    fuzz_bytes given = take_bytes(sizeof head), texts = take_bytes(MEMORY + sizeof memory - TEXTS);
    memcpy(&head, given.data, given.size);
    memset(memory, head.filler, sizeof memory);
    memcpy(memory + (TEXTS - MEMORY), texts.data, texts.size);
    call = (struct seccomp_notif){ 1, getpid(), .data.nr = head.number };
    for (size_t i = 0; i < G_N_ELEMENTS(head.args); i++)
        call.data.args[i] = (uint64_t)head.args[i];
    answer = (struct seccomp_notif_resp){ 0 };
    write_work_file("place/folder/file", "", 0);
    write_work_file("place/file", "", 0);
    write_work_file("outside/file", "", 0);
    MUST(symlinkat("folder", work_folder(), "place/in") == 0);
    MUST(symlinkat("../outside", work_folder(), "place/out") == 0);
}

static void sow_call(call_head head, const char *first, const char *second)
{
    begin_seed();
    PUT_VALUE(head);
    PUT_TEXTS(first, second);
}

STAND_IN(ssize_t, process_vm_readv, G_GNUC_UNUSED pid_t pid, const struct iovec *local,
         G_GNUC_UNUSED unsigned long local_count, const struct iovec *remote,
         G_GNUC_UNUSED unsigned long remote_count, G_GNUC_UNUSED unsigned long flags)
{
    uintptr_t offset = (uintptr_t)remote->iov_base - MEMORY;
    errno = EFAULT;
    if (offset >= sizeof memory)
        return -1;
    size_t size = MIN(remote->iov_len, sizeof memory - offset);
    memcpy(local->iov_base, memory + offset, size);
    return (ssize_t)size;
}

static const char *path_of(int fd)
{
    bool is_open = fd >= PLACE_FD && fd <= FILE_FD;
    return fd == AT_FDCWD ? *opened : is_open ? opened[1 + fd - PLACE_FD] : NULL;
}

static int open_in_root(const char *start, const char *path, struct open_how how)
{
    g_autofree char *whole = g_strconcat(*path == '/' ? "" : start, "/", path, NULL);
    how.resolve |= RESOLVE_IN_ROOT;
    long fd;
    do
        fd = syscall(SYS_openat2, work_folder(), whole, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return (int)fd;
}

static int open_at(int dir, const char *path, struct open_how how)
{
    g_autofree char *start = g_file_read_link(fp_name_of_fd(dir).text, NULL);
    const char *inside = start ? strstr(start, "/yard/work") : NULL;
    errno = EBADF;
    return inside ? open_in_root(inside + strlen("/yard/work"), path, how) : -1;
}

STAND_IN(int, fp_suspended_open, G_GNUC_UNUSED pid_t pid, int fd)
{
    errno = ENOENT;
    return path_of(fd) ? openat(work_folder(), path_of(fd), O_PATH | O_CLOEXEC) : -1;
}

STAND_IN(int, fp_look_up, int dir, const char *path, uint64_t resolve)
{
    return open_at(dir, path, (struct open_how){ O_PATH | O_CLOEXEC, .resolve = resolve });
}

STAND_IN(bool, fp_seccomp_is_native, G_GNUC_UNUSED const struct seccomp_data *data)
{
    return true;
}

STAND_IN(fp_heard_call, fp_seccomp_identify, const struct seccomp_data *data)
{
    static const fp_heard_call calls[] = { { 2 }, { 4 }, { 5 }, { 2, true }, { 5, true } };
    return calls[(unsigned)data->nr % G_N_ELEMENTS(calls)];
}

/* CMakeLists.txt puts these three in place of libc's. */
__typeof__(ioctl) helper_ioctl;
__typeof__(pthread_create) helper_pthread_create;
__typeof__(syscall) helper_syscall;

int helper_ioctl(G_GNUC_UNUSED int listener, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == SECCOMP_IOCTL_NOTIF_RECV)
        memcpy(argument, &call, sizeof call);
    if (request == SECCOMP_IOCTL_NOTIF_SEND)
        memcpy(&answer, argument, sizeof answer);
    return 0;
}

int helper_pthread_create(G_GNUC_UNUSED pthread_t *thread, G_GNUC_UNUSED const pthread_attr_t *how,
                          void *(*work)(void *), void *context)
{
    work(context);
    return 0;
}

/* The kernel, given the caller's whole path, finds the same entry; or both find none. */
static void must_be_operand(int which, int parent, const char *name)
{
    bool has_folder = __wrap_fp_seccomp_identify(&call.data).arity > 2;
    const __u64 *args = call.data.args + (has_folder ? 2 * which : which);
    g_autofree char *path = g_strdup(memory + (args[has_folder] - MEMORY));
    MUST(!strchr(name, '/'));
    if (!*name || g_str_equal(name, "..") || strlen(path) > PAGE / 2)
        return; /* it refuses the first two, and open_in_root makes a path longer */
    while (g_str_has_suffix(path, "/"))
        path[strlen(path) - 1] = '\0';
    fp_autoclose int entry = open_in_root(path_of(has_folder ? (int)*args : AT_FDCWD), path,
                                          (struct open_how){ O_PATH | O_NOFOLLOW | O_CLOEXEC });
    struct stat meant = { 0 }, found = { 0 };
    fstat(entry, &meant);
    fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW);
    MUST(meant.st_ino == found.st_ino);
}

/* A rename or a link is checked, and not made. */
long helper_syscall(long number, ...)
{
    va_list rest;
    va_start(rest, number);
    int dir = va_arg(rest, int), result = 0;
    const char *path = va_arg(rest, const char *);
    if (number == SYS_openat2) {
        result = open_at(dir, path, *va_arg(rest, struct open_how *));
    } else {
        MUST(number == SYS_renameat2 || number == SYS_linkat);
        int other_dir = va_arg(rest, int);
        must_be_operand(0, dir, path);
        must_be_operand(1, other_dir, va_arg(rest, const char *));
    }
    va_end(rest);
    return result;
}

FUZZ(suspended_rename)
{
    char name[16];
    suspend_call();
    MUST(prctl(PR_GET_NAME, name) == 0 &&
         prctl(PR_SET_NAME, "git") == 0); /* whose links it makes */
    fp_rename_answer(-1);
    MUST(prctl(PR_SET_NAME, name) == 0 && answer.id == call.id);
    return !answer.flags;
}

SEEDS(suspended_rename)
{
    sow_call((call_head){ 2, { PLACE_FD, TEXTS, AT_FDCWD, TEXTS + 16, RENAME_EXCHANGE } },
             "out/../place/in", "../folder//");
    sow_call((call_head){ 0, { TEXTS, TEXTS + 9 } }, "/outside", "new/");
    sow_call((call_head){ 4, { OUTSIDE_FD, TEXTS, PLACE_FD, TEXTS + 5 } }, "file", "in/new");
    sow_call((call_head){ 0, { MEMORY + 1, MEMORY }, '/' }, "", "");
}

/* Only what lies beneath `place` may change. */
FUZZ(suspended_change)
{
    static const struct timespec long_ago[] = { { 1 }, { 1 } };
    struct stat before[G_N_ELEMENTS(guarded)], after;
    suspend_call();
    g_autofree char *top = g_file_read_link(fp_name_of_fd(work_folder()).text, NULL);
    g_autofree char *place = g_build_filename(top, "place", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(guarded); i++)
        MUST(utimensat(work_folder(), guarded[i], long_ago, 0) == 0 &&
             fstatat(work_folder(), guarded[i], &before[i], 0) == 0);
    int listener = socket_with(TEXT_BYTES("one call"), NULL);
    MUST(shutdown(listener, SHUT_RDWR) == 0 && fp_metadata_start(listener, place) == 0);
    for (size_t i = 0; i < G_N_ELEMENTS(guarded); i++)
        MUST(fstatat(work_folder(), guarded[i], &after, 0) == 0 &&
             after.st_mode == before[i].st_mode && after.st_mtime == before[i].st_mtime &&
             after.st_uid == before[i].st_uid);
    MUST(answer.id == call.id && answer.error <= 0 && !answer.flags);
    return answer.error == 0;
}

SEEDS(suspended_change)
{
    sow_call((call_head){ SYS_fchmodat, { AT_FDCWD, TEXTS, 0644 } }, "/proc/self/fd/3/in/file", "");
    sow_call((call_head){ SYS_fchmodat, { PLACE_FD, TEXTS, 0777 } }, "out/file", "");
    sow_call((call_head){ SYS_fchmod, { PLACE_FD, 0777 } }, "", "");
    sow_call((call_head){ SYS_fchownat, { FILE_FD, TEXTS, -1, -1, AT_EMPTY_PATH } }, "", "");
    sow_call((call_head){ SYS_utimensat, { PLACE_FD, TEXTS, MEMORY, AT_SYMLINK_NOFOLLOW } }, "out",
             "");
}
