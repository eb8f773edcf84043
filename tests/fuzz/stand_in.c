/* No input can make a target connect anywhere, look up a name or start a program. */
#include "stand_in.h"

#include <netdb.h>
#include <spawn.h>
#include <sys/socket.h>

#include "fuzz.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static int server = -1;

void stand_in_for_server(int socket)
{
    server = socket;
}

STAND_IN(int, connect, int socket, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    MUST(dup3(fp_take_fd(&server), socket, O_CLOEXEC) == socket);
    return fcntl(socket, F_SETFL, 0);
}

STAND_IN(int, getaddrinfo, const char *name, const char *service, const struct addrinfo *hints,
         struct addrinfo **found)
{
    fuzz_fail("no name is looked up", __FILE__, __LINE__);
}

STAND_IN(int, posix_spawn, pid_t *pid, const char *path, const posix_spawn_file_actions_t *files,
         const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
    fuzz_fail("no program is started", __FILE__, __LINE__);
}

__typeof__(posix_spawnp) __wrap_posix_spawnp __attribute__((alias("__wrap_posix_spawn")));

static bool skips_pauses;
static _Atomic gint64 skipped_us;

static void keep_time(void *unused)
{
    skips_pauses = false;
    skipped_us = 0;
}

void skip_pauses(void)
{
    skips_pauses = true;
    keep(&skips_pauses, keep_time);
}

__typeof__(g_usleep) __real_g_usleep;
__typeof__(g_get_monotonic_time) __real_g_get_monotonic_time;

STAND_IN(void, g_usleep, gulong microseconds)
{
    if (skips_pauses)
        skipped_us += G_TIME_SPAN_MINUTE;
    else
        __real_g_usleep(microseconds);
}

STAND_IN(gint64, g_get_monotonic_time, void)
{
    return __real_g_get_monotonic_time() + skipped_us;
}

/* NOLINTEND(misc-unused-parameters) */
