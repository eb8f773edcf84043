/*
 * The `forkpen` program. It hands its command line to the server, which parses and answers it, so
 * it links nothing but a small libc and starts in a fraction of a millisecond.
 */
#include <stdlib.h>

#include "call/protocol.h"
#include "client/failure.h"
#include "client/relay.h"
#include "client/signals.h"
#include "client/terminal.h"

/* 125 where the exit status is otherwise a command's, so that the two can be told apart. */
static int failure_status(char *const *arguments)
{
    while (arguments[0] && arguments[1] && strcmp(arguments[0], "-C") == 0)
        arguments += 2;
    const char *word = arguments[0] ? arguments[0] : "";
    return !strcmp(word, "run") || !strcmp(word, "exec") || !strcmp(word, "shell") ? 125 : 1;
}

/* Otherwise a socket would take the place of a closed stream, and get its output. */
static void fill_closed_streams(void)
{
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            exit(fp_client_failure_status);
}

static bool find_server_beside(char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof "forkpend");
    char *slash = length < 0 ? NULL : memrchr(path, '/', (size_t)length);
    return slash && memcpy(slash, "/forkpend", sizeof "/forkpend");
}

static int exit_status(int server, const fp_message *message)
{
    fp_exit end;
    char nothing;
    memcpy(&end, message->data, sizeof end);
    while (end.await_server && read(server, &nothing, 1) > 0)
        ;
    return end.status == FP_EXIT_REFUSED ? fp_client_failure_status : end.status;
}

static void become(const fp_message *message)
{
    uint32_t count;
    size_t offset = sizeof count;
    memcpy(&count, message->data, sizeof count);
    char **argv = fp_message_strings(message, &offset, count);
    if (argv)
        execv(argv[0], argv);
    fp_client_fail(errno, "cannot start a program on this terminal");
}

static void lend_terminal(int server)
{
    fp_autoclose int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_ours = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    fp_wire_send_fds(server, FP_CLIENT_TERMINAL, NULL, 0, &terminal, is_ours);
}

static void obey(int server, const fp_message *message)
{
    static const int stdin_fd = 0, stdout_fd = 1;
    int stream = message->type == FP_CLIENT_STDOUT ? 1 : 2;
    if (message->type == FP_CLIENT_STDIN)
        fp_wire_send_fds(server, FP_CLIENT_STDIN, NULL, 0, &stdin_fd, 1);
    else if (message->type == FP_CLIENT_OUTPUT)
        fp_wire_send_fds(server, FP_CLIENT_OUTPUT, NULL, 0, &stdout_fd, 1);
    else if (message->type == FP_CLIENT_TERMINAL)
        lend_terminal(server);
    else if (message->type == FP_CLIENT_BECOME)
        become(message);
    else if (fp_relay_write(stream, message->data, message->size) < 0 && stream == 1)
        fp_client_fail(errno, "cannot write the output");
}

int main(int argc, char **argv)
{
    /* Not malloc, whose mapping and unmapping would be a tenth of this program's time. */
    static char buffer[FP_CLIENT_MAX_MESSAGE];
    /* Inside a sandbox that sees this program, there is no server to start. */
    if (access(FP_CALL_PROGRAM, X_OK) == 0)
        execv(FP_CALL_PROGRAM, argv);
    fp_client_failure_status = failure_status(argv + (argc > 0));
    fill_closed_streams();
    fp_conversation talk = { argv + (argc > 0), *fp_terminal_describe(), umask(0),
                             find_server_beside, buffer };
    umask(talk.umask);

    fp_message message = { 0 };
    int status = fp_conversation_open(&talk, &message);
    while (status == 0 && message.type != FP_CLIENT_EXIT) {
        if (message.type == FP_CLIENT_STREAMS) {
            status = fp_relay(&talk, &message);
        } else {
            obey(talk.server, &message);
            status = fp_conversation_next(&talk, &message);
        }
    }
    if (status < 0)
        fp_client_fail(0, talk.problem);
    status = exit_status(talk.server, &message);
    fp_signals_follow_exit(status);
    return status;
}
