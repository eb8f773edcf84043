#include "client/relay.h"

#include <signal.h>
#include <time.h>

#include "client/connect.h"
#include "client/input.h"
#include "client/protocol.h"
#include "client/terminal.h"

enum {
    FULL_PIPE = 1 << 16,
    BULK_PIPE = 1 << 20,
    OUTPUT_COUNT = 3,
};

typedef struct {
    int from, to;
    bool spliced; /* only into a pipe: into a file, splice would race with its other writers */
    bool enlarged;
} output;

static int server_socket = -1, master = -1;
static volatile sig_atomic_t suspension_asked;
static int write_error;

static void send_signal(int32_t number)
{
    fp_wire_send(server_socket, FP_CLIENT_SIGNAL, &number, sizeof number);
}

/* Acts at once, because the main loop may be blocked on a slow reader. */
static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGWINCH)
        fp_terminal_copy_size(master);
    else
        send_signal(number);
    suspension_asked |= number == SIGTSTP;
    errno = saved;
}

static void forward_signals(void)
{
    static const int forwarded[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                     SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH };
    struct sigaction forward = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, before;
    for (size_t i = 0; i < sizeof forwarded / sizeof *forwarded; i++)
        if (sigaction(forwarded[i], &forward, &before) == 0 && before.sa_handler == SIG_IGN)
            sigaction(forwarded[i], &before, NULL); /* as under nohup */
    signal(SIGPIPE, SIG_IGN);
}

/* Only for Ctrl-Z: a command that stops itself must not be able to stop a script that runs it. */
static void follow_suspension(int32_t number)
{
    if (!suspension_asked && !(number == SIGTSTP && fp_terminal_is_interactive()))
        return;
    suspension_asked = false;
    fp_terminal_restore();
    struct sigaction stop = { .sa_handler = SIG_DFL }, before;
    sigaction(SIGTSTP, &stop, &before);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &before, NULL);
    fp_terminal_take();
    fp_terminal_copy_size(master);
    send_signal(SIGCONT);
}

static void await_room(int fd)
{
    poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
}

int fp_relay_write(int fd, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, data, size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            await_room(fd);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

/* Returns how much it moved: 0 when there is nothing more for now, or ever. */
static ssize_t move_some(output *out)
{
    static char buffer[1 << 17];
    ssize_t size = out->spliced ? splice(out->from, NULL, out->to, NULL, BULK_PIPE, 0) : -1;
    if (size <= 0) {
        size = read(out->from, buffer, sizeof buffer);
        if (size < 0 && errno == EAGAIN)
            return 0;
        if (size > 0 && fp_relay_write(out->to, buffer, (size_t)size) < 0) {
            write_error = errno == EPIPE ? write_error : errno;
            size = 0;
        }
    }
    if (size <= 0) {
        /* Closing a pipe gives the command the SIGPIPE that it would get outside. */
        if (out->from != master)
            close(out->from);
        out->from = -1;
        return 0;
    }
    if (size >= FULL_PIPE && !out->enlarged) {
        struct stat st;
        out->enlarged = true;
        out->spliced = fstat(out->to, &st) == 0 && S_ISFIFO(st.st_mode);
        fcntl(out->from, F_SETPIPE_SZ, BULK_PIPE);
    }
    return size;
}

static void report_activity(uint32_t interval_ms)
{
    static int64_t last_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (now_ms - last_ms >= interval_ms) {
        last_ms = now_ms;
        fp_wire_send(server_socket, FP_CLIENT_ACTIVITY, NULL, 0);
    }
}

static void take_streams(const fp_terminal *terminal, fp_message *message, output *outputs)
{
    int *next = message->fds, pipes[3];
    for (int stream = 0; stream < 3; stream++)
        pipes[stream] = terminal->streams[stream] == FP_STREAM_PIPE ? fp_take_fd(next++) : -1;
    int first = fp_first_terminal(terminal);
    master = first >= 0 ? fp_take_fd(next) : -1;
    int screen = terminal->streams[1] == FP_STREAM_TERMINAL   ? 1
                 : terminal->streams[2] == FP_STREAM_TERMINAL ? 2
                                                              : 0;
    outputs[0] = (output){ pipes[1], 1 };
    outputs[1] = (output){ pipes[2], 2 };
    outputs[2] = (output){ master, screen };
    fp_input_start(first == 0 ? master : pipes[0], first == 0);
}

/* Returns 1 to go on relaying, and otherwise what fp_relay returns. */
static int hear_server(fp_message *message)
{
    int32_t number;
    if (fp_wire_receive(server_socket, FP_CLIENT_MAX_MESSAGE, message) < 0)
        return -1;
    if (message->type != FP_CLIENT_STOPPED)
        return 0;
    memcpy(&number, message->data, sizeof number);
    fp_message_clear(message);
    follow_suspension(number);
    return 1;
}

int fp_relay(int server, const fp_terminal *terminal, fp_message *message)
{
    fp_streams_header head;
    output outputs[OUTPUT_COUNT];
    server_socket = server;
    memcpy(&head, message->data, sizeof head);
    take_streams(terminal, message, outputs);
    fp_message_clear(message);
    forward_signals();
    fp_terminal_take();

    int status = 1;
    while (status == 1) {
        struct pollfd awaited[] = { { outputs[0].from, POLLIN },
                                    { outputs[1].from, POLLIN },
                                    { outputs[2].from, POLLIN },
                                    fp_input_awaited(),
                                    { server, POLLIN } };
        /* Nothing announces that a background job has been brought to the foreground. */
        bool in_background = awaited[3].fd < 0 && terminal->streams[0] == FP_STREAM_TERMINAL;
        if (poll(awaited, 5, in_background ? 200 : -1) <= 0)
            continue;
        for (int i = 0; i < OUTPUT_COUNT; i++)
            if (awaited[i].revents && move_some(&outputs[i]) > 0 && head.activity_interval_ms)
                report_activity(head.activity_interval_ms);
        if (awaited[3].revents)
            fp_input_advance();
        if (awaited[4].revents)
            status = hear_server(message);
    }
    for (output *out = outputs; out < outputs + OUTPUT_COUNT; out++)
        while (out->from >= 0 && move_some(out) > 0)
            ;
    fp_input_finish();
    fp_terminal_restore();
    if (write_error)
        fp_client_fail(write_error, "cannot write the command's output");
    return status;
}
