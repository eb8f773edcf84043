#include "client/dial.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

enum {
    MOST_ATTEMPTS = 50
};

static __attribute__((format(printf, 2, 3))) int fail(fp_conversation *talk, const char *format,
                                                      ...)
{
    va_list args;
    va_start(args, format);
    if (vasprintf(&talk->problem, format, args) < 0)
        abort();
    va_end(args);
    return -1;
}

static int find_state_folder(fp_conversation *talk, char path[PATH_MAX])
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
        return fail(talk, "there is no folder for forkpen's state; set HOME or FORKPEN_HOME");
    return length < PATH_MAX ? 0 : fail(talk, "the state folder's path is too long");
}

/* The server is started with a connection, over which it can also say why it cannot serve. */
static int start_server(fp_conversation *talk, const char *state)
{
    char program[PATH_MAX];
    int pair[2];
    if (!talk->find_server(program) || access(program, X_OK) < 0)
        return fail(talk, "cannot find the server, forkpend; it must be installed beside forkpen");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(talk, "cannot create a socket: %m");
    talk->server = pair[0];
    fp_autoclose int far_end = pair[1];
    pid_t middle = fork();
    if (middle == 0) {
        /* Twice removed, so that it is nobody's child and in nobody's session. */
        if (setsid() < 0 || fork() != 0 || dup2(far_end, FP_FIRST_CONNECTION) < 0 ||
            fcntl(FP_FIRST_CONNECTION, F_SETFD, 0) < 0)
            _exit(0);
        execl(program, "forkpend", state, (char *)NULL);
        _exit(1);
    }
    if (middle < 0)
        return fail(talk, "cannot start the server: %m");
    waitpid(middle, NULL, 0);
    return 0;
}

static int reach_server(fp_conversation *talk, const char *state)
{
    if ((talk->server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0)
        return fail(talk, "cannot create a socket: %m");
    if (fp_at_server_socket(talk->server, state, false) < 0) {
        fp_close(&talk->server);
        return start_server(talk, state);
    }
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(talk->server, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        peer.uid != geteuid())
        return fail(talk,
                    "the server in %s belongs to another user; set FORKPEN_HOME to a folder of "
                    "your own",
                    state);
    return 0;
}

/* Returns the new end, or NULL if they do not fit. */
static char *pack(char *next, const char *end, char *const *strings, uint32_t *count)
{
    for (; next && strings[*count]; ++*count)
        next = memccpy(next, strings[*count], '\0', (size_t)(end - next));
    return next;
}

/* Returns its size, or 0 if it is too large. */
static size_t compose_greeting(const fp_conversation *talk)
{
    fp_hello head = { .version = FP_VERSION,
                      .umask = talk->umask,
                      .folder = fp_identify("."),
                      .terminal = talk->terminal };
    char *next = talk->buffer + sizeof head, *end = talk->buffer + FP_CLIENT_MAX_MESSAGE;
    if (!getcwd(next, PATH_MAX))
        *next = '\0';
    next = pack(next + strlen(next) + 1, end, talk->arguments, &head.argument_count);
    next = pack(next, end, environ, &head.variable_count);
    memcpy(talk->buffer, &head, sizeof head);
    return next ? (size_t)(next - talk->buffer) : 0;
}

static int receive(const fp_conversation *talk, fp_message *message)
{
    return fp_wire_receive_into(talk->server, talk->buffer, FP_CLIENT_MAX_MESSAGE, message);
}

static int fail_lost(fp_conversation *talk)
{
    return fail(talk, "the server ended before it answered; see server.log in the state folder");
}

int fp_conversation_open(fp_conversation *talk, fp_message *first)
{
    char state[PATH_MAX];
    talk->server = -1;
    if (find_state_folder(talk, state) < 0)
        return -1;
    /* Another attempt is made only if the server is known to have done nothing. */
    for (long attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        size_t size = compose_greeting(talk);
        if (size == 0)
            return fail(talk, "the command line and the environment are too large");
        if (reach_server(talk, state) < 0)
            return -1;
        if (fp_wire_send(talk->server, FP_CLIENT_HELLO, talk->buffer, size) == 0) {
            int status = receive(talk, first);
            if (status == 0 && first->type != FP_CLIENT_RETRY)
                return 0;
            if (status < 0 && errno != ECONNRESET)
                return fail_lost(talk);
        }
        fp_close(&talk->server);
        nanosleep(&(struct timespec){ .tv_nsec = attempt * 1000000 }, NULL);
    }
    return fail(talk, "the server does not start; see server.log in the state folder");
}

int fp_conversation_next(fp_conversation *talk, fp_message *message)
{
    fp_message_clear(message);
    return receive(talk, message) < 0 ? fail_lost(talk) : 0;
}
