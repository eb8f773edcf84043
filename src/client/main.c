/*
 * The `forkpen` program. It hands its command line to the server, which parses and answers it, so
 * it links nothing but a small libc and starts in a fraction of a millisecond.
 */
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "client/connect.h"
#include "client/protocol.h"
#include "client/relay.h"
#include "client/signals.h"
#include "client/terminal.h"

enum {
    AGAIN = -1,
    MOST_ATTEMPTS = 50,
};

typedef struct {
    fp_hello *head;
    size_t size;
} greeting;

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

static uint32_t measure(char *const *strings, size_t *size)
{
    uint32_t count = 0;
    for (; strings[count]; count++)
        *size += strlen(strings[count]) + 1;
    return count;
}

static char *pack(char *next, char *const *strings)
{
    for (; *strings; strings++)
        next = stpcpy(next, *strings) + 1;
    return next;
}

static greeting compose_greeting(char **arguments)
{
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        *folder = '\0';
    size_t size = sizeof(fp_hello) + strlen(folder) + 1;
    uint32_t argument_count = measure(arguments, &size), variable_count = measure(environ, &size);
    static _Alignas(fp_hello) char space[FP_CLIENT_MAX_MESSAGE];
    fp_hello *head = (fp_hello *)space;
    if (size > sizeof space)
        fp_client_fail(E2BIG, "cannot pass the command line on");
    *head = (fp_hello){ .version = FP_VERSION,
                        .argument_count = argument_count,
                        .variable_count = variable_count,
                        .umask = umask(0),
                        .folder = fp_identify("."),
                        .terminal = *fp_terminal_describe() };
    umask(head->umask);
    pack(pack(stpcpy((char *)(head + 1), folder) + 1, arguments), environ);
    return (greeting){ head, size };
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
    static const int stdin_fd = 0;
    int stream = message->type == FP_CLIENT_STDOUT ? 1 : 2;
    if (message->type == FP_CLIENT_STDIN)
        fp_wire_send_fds(server, FP_CLIENT_STDIN, NULL, 0, &stdin_fd, 1);
    else if (message->type == FP_CLIENT_TERMINAL)
        lend_terminal(server);
    else if (message->type == FP_CLIENT_BECOME)
        become(message);
    else if (fp_relay_write(stream, message->data, message->size) < 0 && stream == 1)
        fp_client_fail(errno, "cannot write the output");
}

/* Returns the exit status, or AGAIN if the server is known to have done nothing. */
static int converse(int server, const greeting *hello)
{
    fp_automessage fp_message message = { 0 };
    if (fp_wire_send(server, FP_CLIENT_HELLO, hello->head, hello->size) < 0)
        return AGAIN;
    int status = fp_client_receive(server, &message);
    if (status < 0 ? errno == ECONNRESET : message.type == FP_CLIENT_RETRY)
        return AGAIN;
    while (status == 0 && message.type != FP_CLIENT_EXIT) {
        if (message.type == FP_CLIENT_STREAMS) {
            status = fp_relay(server, &message);
        } else {
            obey(server, &message);
            fp_message_clear(&message);
            status = fp_client_receive(server, &message);
        }
    }
    if (status < 0)
        fp_client_fail(0,
                       "the server ended before it answered; see server.log in the state folder");
    return exit_status(server, &message);
}

int main(int argc, char **argv)
{
    char **arguments = argv + (argc > 0);
    fp_client_failure_status = failure_status(arguments);
    fill_closed_streams();
    greeting hello = compose_greeting(arguments);
    for (long attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        fp_autoclose int server = fp_client_connect();
        int status = converse(server, &hello);
        fp_signals_follow_exit(status);
        if (status != AGAIN)
            _exit(status);
        nanosleep(&(struct timespec){ .tv_nsec = attempt * 1000000 }, NULL);
    }
    fp_client_fail(0, "the server does not start; see server.log in the state folder");
}
