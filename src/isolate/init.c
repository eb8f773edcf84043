/*
 * A sandbox's PID 1. It starts as a copy of the spawner, with the spawner's privileges, and gives
 * them all up before it hears what to run. When it exits, the kernel kills what is left.
 */
#include "isolate/init.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/programs.h"
#include "isolate/dispatch.h"
#include "isolate/failure.h"
#include "isolate/image.h"
#include "isolate/landlock.h"
#include "isolate/layers.h"
#include "isolate/privileges.h"
#include "isolate/request.h"
#include "isolate/seccomp.h"
#include "isolate/shell/porter.h"
#include "isolate/sockets.h"

static void enter_namespaces(void)
{
    MUST_FOR(FP_CAUSE_NAMESPACES, unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS),
             "create namespaces");
    MUST(sethostname("forkpen", sizeof "forkpen" - 1), "set the host name");
    MUST(setsid(), "start a session");
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    fp_autoclose int any = MUST(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket");
    MUST(ioctl(any, SIOCSIFFLAGS, &loopback), "bring up the loopback");
}

static void mount_kernel_folders(void)
{
    /* These show the user's keyrings and what the machine was booted with. */
    static const char *const revealing[] = { "/proc/keys", "/proc/cmdline" };
    MUST_FOR(FP_CAUSE_PROC, mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL),
             "mount /proc");
    for (size_t i = 0; i < sizeof revealing / sizeof *revealing; i++)
        if (mount("/dev/null", revealing[i], NULL, MS_BIND, NULL) < 0 && errno != ENOENT)
            fp_give_up(FP_CAUSE_OTHER, "cover %s", revealing[i]);
    MUST(mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
               "ptmxmode=666,mode=600,max=256"),
         "mount /dev/pts");
}

static void mount_layers(const fp_plan *plan)
{
    fp_mount_header head;
    fp_request request = fp_request_await(FP_ISOLATE_MOUNT, &head, sizeof head);
    if (head.sealed_count > FP_ISOLATE_MAX_LAYERS) {
        errno = E2BIG;
        fp_give_up(FP_CAUSE_OTHER, "mount %u layers", head.sealed_count);
    }
    char **layers = fp_request_strings(&request, 1 + head.sealed_count);
    fp_layers_mount(plan, layers, &head);
    free(layers);
    char **protected = fp_request_strings(&request, head.protected_count);
    for (char **path = protected; *path; path++)
        fp_layers_protect(plan, *path);
    free(protected);
    fp_message_clear(&request.message);
}

static void replace_stage(int64_t shm_size)
{
    char options[64];
    snprintf(options, sizeof options, "mode=1777,size=%lld", (long long)shm_size);
    MUST(umount2(FP_STAGE, MNT_DETACH), "unmount the host's folders");
    MUST(mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, options), "mount /dev/shm");
}

static void pin_cpus(unsigned count)
{
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    MUST(sched_getaffinity(0, sizeof allowed, &allowed), "count the processors");
    /* Starting from the current one spreads sandboxes over the machine. */
    for (int i = 0, first = sched_getcpu(); i < CPU_SETSIZE && count > 0; i++) {
        int cpu = (first + i) % CPU_SETSIZE;
        if (CPU_ISSET(cpu, &allowed)) {
            CPU_SET(cpu, &chosen);
            count--;
        }
    }
    MUST(sched_setaffinity(0, sizeof chosen, &chosen), "choose processors");
    fp_seccomp_pin_cpus();
}

static int listen_for_children(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    int children = MUST(signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK), "watch for children");
    /* The command takes the terminal while it is still in the background. */
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    return children;
}

static int open_folder(const char *path)
{
    return MUST(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open %s", path);
}

/* Returns init's end of the channel for sockets. */
static int report_ready(void)
{
    fp_automessage fp_message ready = { .fd_count = FP_READY_FD_COUNT };
    int channel[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel), "open a channel");
    ready.fds[FP_READY_SOCKETS] = channel[0];
    ready.fds[FP_READY_PROXY] = fp_sockets_listen();
    ready.fds[FP_READY_PIDFD] = MUST(syscall(SYS_pidfd_open, 1, 0), "open a pidfd");
    ready.fds[FP_READY_PROC] = open_folder("/proc");
    ready.fds[FP_READY_SHM] = open_folder("/dev/shm");
    ready.fds[FP_READY_PTS] = open_folder("/dev/pts");
    int segments = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
    if (segments < 0 && errno == ENOENT) /* a kernel without them */
        segments = open("/dev/null", O_RDONLY | O_CLOEXEC);
    ready.fds[FP_READY_SEGMENTS] = MUST(segments, "list shared memory segments");
    MUST(fp_wire_send_fds(fp_server_socket, FP_ISOLATE_READY, NULL, 0, ready.fds, ready.fd_count),
         "reach the server");
    return channel[1];
}

void fp_init_main(const fp_plan *plan, const fp_create_request *request, fp_message *create)
{
    close(fp_server_socket);
    fp_server_socket = fp_take_fd(&create->fds[0]);
    enter_namespaces();
    mount_kernel_folders();
    mount_layers(plan);
    replace_stage(request->shm_size);
    for (size_t i = 1; !request->cgroup_is_folder && i < create->fd_count; i++)
        MUST(write(create->fds[i], "0", 1), "join a cgroup");
    fp_message_clear(create);
    if (request->pinned_cpus > 0)
        pin_cpus(request->pinned_cpus);

    fp_privileges_drop(plan);
    /* Only now, because changing user clears it. */
    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL), "follow the spawner");
    fp_landlock_restrict(plan);
    if (plan->head.has_image)
        fp_image_make_folders(plan);
    fp_porter_program = FP_FILES_PROGRAM;
    fp_keeper_events events = { .renames = fp_seccomp_seal(), .children = listen_for_children() };
    events.sockets = report_ready();
    fp_init_dispatch(&events);
}
