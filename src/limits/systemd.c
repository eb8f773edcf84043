#include "limits/systemd.h"

#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/files.h"
#include "limits/kernel_text.h"

enum {
    PATIENCE_US = 2 * G_USEC_PER_SEC,
    POLL_US = 500,
};

static char *bus_path(void)
{
    const char *runtime = g_getenv("XDG_RUNTIME_DIR");
    if (geteuid() == 0)
        return g_strdup("/run/dbus/system_bus_socket");
    return runtime ? g_build_filename(runtime, "bus", NULL)
                   : g_strdup_printf("/run/user/%u/bus", geteuid());
}

/* To a systemd outside this process namespace, our number would name some other process. */
static bool bus_shares_our_pids(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    struct ucred peer;
    socklen_t size = sizeof peer;
    fp_autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 &&
           g_strlcpy(address.sun_path, path, sizeof address.sun_path) < sizeof address.sun_path &&
           connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid > 0;
}

/* busctl comes with systemd; linking its library would slow the server's start everywhere. */
static pid_t start_request(const char *bus, const char *unit, int64_t memory_limit)
{
    g_autofree char *escaped = g_uri_escape_string(bus, "/", false);
    g_autofree char *words = g_strdup_printf(
        "busctl --address=unix:path=%s --allow-interactive-authorization=no call "
        "org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager "
        "StartTransientUnit ssa(sv)a(sa(sv)) %s fail 5 Description s forkpen PIDs au 1 %d "
        "Delegate b true CollectMode s inactive-or-failed MemoryMax t %" PRIu64 " 0",
        escaped, unit, getpid(), memory_limit == INT64_MAX ? UINT64_MAX : (uint64_t)memory_limit);
    g_auto(GStrv) argv = g_strsplit(words, " ", -1);
    posix_spawn_file_actions_t actions;
    pid_t pid;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int failure = posix_spawnp(&pid, argv[0], &actions, NULL, argv, (char *[]){ NULL });
    posix_spawn_file_actions_destroy(&actions);
    return failure ? -1 : pid;
}

static bool request_succeeds(pid_t pid, gint64 deadline)
{
    int status;
    pid_t ended;
    while ((ended = waitpid(pid, &status, WNOHANG)) == 0) {
        if (g_get_monotonic_time() > deadline)
            kill(pid, SIGKILL);
        g_usleep(POLL_US);
    }
    return ended == pid && status == 0;
}

bool fp_systemd_enter_scope(const char *name, int64_t memory_limit)
{
    gint64 deadline = g_get_monotonic_time() + PATIENCE_US;
    g_autofree char *bus = bus_path();
    g_autofree char *unit = g_strconcat(name, ".scope", NULL);
    if (access("/run/systemd/system", F_OK) < 0 || !bus_shares_our_pids(bus))
        return false;
    pid_t request = start_request(bus, unit, memory_limit);
    if (request < 0 || !request_succeeds(request, deadline))
        return false;
    /* The answer says only that the job is queued. */
    for (fp_kernel_text own; fp_kernel_read(AT_FDCWD, "/proc/self/cgroup", &own);) {
        if (strstr(own.text, unit))
            return true;
        if (g_get_monotonic_time() > deadline)
            break;
        g_usleep(POLL_US);
    }
    return false;
}
