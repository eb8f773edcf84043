#include "client/connect.h"

#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "client/protocol.h"

int fp_client_failure_status = 1;

void fp_client_fail(int errnum, const char *format, ...)
{
    char message[PATH_MAX + 256];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    dprintf(2, "forkpen: %s%s%s\n", message, errnum ? ": " : "", errnum ? strerror(errnum) : "");
    exit(fp_client_failure_status);
}

static void find_state_folder(char path[PATH_MAX])
{
    const char *own = getenv("FORKPEN_HOME"), *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    int length;
    if (own && *own)
        length = snprintf(path, PATH_MAX, "%s", own);
    else if (xdg && *xdg == '/')
        length = snprintf(path, PATH_MAX, "%s/forkpen", xdg);
    else if (home && *home == '/')
        length = snprintf(path, PATH_MAX, "%s/.local/state/forkpen", home);
    else
        fp_client_fail(0, "there is no folder for forkpen's state; set HOME or FORKPEN_HOME");
    if (length >= PATH_MAX)
        fp_client_fail(ENAMETOOLONG, "cannot use the state folder");
}

static void find_server_program(char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof "forkpend");
    const char *slash = length < 0 ? NULL : memrchr(path, '/', (size_t)length);
    if (!slash)
        fp_client_fail(errno, "cannot find forkpend without /proc");
    memcpy(path + (slash - path), "/forkpend", sizeof "/forkpend");
    if (access(path, X_OK) < 0)
        fp_client_fail(errno, "forkpend must be installed beside forkpen, but cannot run %s", path);
}

/* The server is started with a connection, over which it can also say why it cannot serve. */
static int start_server(const char *state)
{
    char program[PATH_MAX];
    int pair[2];
    find_server_program(program);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0)
        fp_client_fail(errno, "cannot create a socket");
    pid_t middle = fork();
    if (middle == 0) {
        /* Twice removed, so that it is nobody's child and in nobody's session. */
        if (setsid() < 0 || fork() != 0 || dup2(pair[1], FP_FIRST_CONNECTION) < 0)
            _exit(0);
        execl(program, "forkpend", state, (char *)NULL);
        _exit(1);
    }
    if (middle < 0)
        fp_client_fail(errno, "cannot start the server");
    waitpid(middle, NULL, 0);
    close(pair[1]);
    return pair[0];
}

int fp_client_receive(int server, fp_message *message)
{
    /* Not malloc, whose mapping and unmapping would be a tenth of this program's time. */
    static char buffer[FP_CLIENT_MAX_MESSAGE];
    return fp_wire_receive_into(server, buffer, sizeof buffer, message);
}

int fp_client_connect(void)
{
    char state[PATH_MAX];
    find_state_folder(state);
    int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0)
        fp_client_fail(errno, "cannot create a socket");
    if (fp_at_server_socket(server, state, false) < 0) {
        close(server);
        return start_server(state);
    }
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid())
        fp_client_fail(0,
                       "the server in %s belongs to another user; set FORKPEN_HOME to a folder "
                       "of your own",
                       state);
    return server;
}
