#include "client/relay.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/client_protocol.h"
#include "client/failure.h"
#include "client/input.h"
#include "client/signals.h"
#include "client/terminal.h"

enum {
    FULL_PIPE = 1 << 16,
    BULK_PIPE = 1 << 20,
    GATHER_US = 100,
    OUTPUT_COUNT = 3,
};

typedef struct {
    int from, to;
    bool spliced; /* only into a pipe: into a file, splice would race with its other writers */
    bool enlarged, gathers;
} output;

static int server_socket = -1, master = -1;
static int write_error;

/* False if the command has ended on a signal meanwhile, when nobody waits for a stalled reader. */
static bool await_room(int fd)
{
    struct pollfd awaited[] = { { fd, POLLOUT }, { server_socket, POLLIN } };
    return poll(awaited, fp_signals_asked_to_end() ? 2 : 1, -1) < 0 || awaited[0].revents;
}

int fp_relay_write(int fd, const char *data, size_t size)
{
    while (size > 0) {
        bool hurried = fp_signals_asked_to_end();
        if (hurried && !await_room(fd))
            return 0;
        ssize_t written = write(fd, data, hurried && size > PIPE_BUF ? PIPE_BUF : size);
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

static bool has_waiting_data(int pipe)
{
    int size;
    return ioctl(pipe, FIONREAD, &size) == 0 && size > 0;
}

static ssize_t splice_some(const output *out)
{
    struct pollfd room = { out->to, POLLOUT };
    ssize_t size;
    do
        size = splice(out->from, NULL, out->to, NULL, BULK_PIPE, 0);
    while (size < 0 && errno == EAGAIN && has_waiting_data(out->from) && poll(&room, 1, -1) > 0);
    /* In a flood, a pause lets the command write many times for each time that this wakes. */
    if (out->gathers && size >= PIPE_BUF && size < BULK_PIPE / 2)
        usleep(GATHER_US);
    return size;
}

static void enlarge(output *out)
{
    int size = fcntl(out->to, F_GETPIPE_SZ);
    out->enlarged = true;
    out->spliced = size > 0;
    out->gathers = fcntl(out->from, F_SETPIPE_SZ, BULK_PIPE) > 0 && out->spliced &&
                   (size >= BULK_PIPE || fcntl(out->to, F_SETPIPE_SZ, BULK_PIPE) > 0);
}

/* Returns how much it moved: 0 when there is nothing more for now, or ever. */
static ssize_t move_some(output *out)
{
    static char buffer[1 << 17];
    ssize_t size = out->spliced && !fp_signals_asked_to_end() ? splice_some(out) : -1;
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
    if (size >= FULL_PIPE && !out->enlarged)
        enlarge(out);
    return size;
}

/* For a command that reads its terminal while its stdin is something else. */
static void pass_keys(int *keys)
{
    char typed[256];
    ssize_t size = read(*keys, typed, sizeof typed);
    if (size > 0)
        fp_write_all(master, typed, (size_t)size);
    else if (size == 0 || errno != EAGAIN)
        fp_close(keys);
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
static int hear_server(fp_conversation *talk, fp_message *message)
{
    int32_t number;
    if (fp_conversation_next(talk, message) < 0)
        return -1;
    if (message->type != FP_CLIENT_STOPPED)
        return 0;
    memcpy(&number, message->data, sizeof number);
    fp_message_clear(message);
    fp_signals_follow_stop(number);
    return 1;
}

int fp_relay(fp_conversation *talk, fp_message *message)
{
    int server = talk->server;
    fp_streams_header head;
    output outputs[OUTPUT_COUNT];
    server_socket = server;
    memcpy(&head, message->data, sizeof head);
    fp_terminal made = { { head.streams[0], head.streams[1], head.streams[2] } };
    take_streams(&made, message, outputs);
    fp_message_clear(message);
    fp_signals_forward(server, master);
    if (master >= 0)
        fp_terminal_take();

    int status = 1, keys = -1;
    while (status == 1) {
        struct pollfd awaited[] = { { outputs[0].from, POLLIN }, { outputs[1].from, POLLIN },
                                    { outputs[2].from, POLLIN }, fp_input_awaited(),
                                    { server, POLLIN },          { keys, POLLIN } };
        /* Nothing announces that the terminal is ours again. */
        bool set_aside = awaited[3].fd < 0 && made.streams[0] == FP_STREAM_TERMINAL;
        if (poll(awaited, 6, set_aside ? 200 : -1) <= 0)
            continue;
        for (int i = 0; i < OUTPUT_COUNT; i++)
            if (awaited[i].revents && move_some(&outputs[i]) > 0 && head.activity_interval_ms)
                report_activity(head.activity_interval_ms);
        if (awaited[2].revents && fp_terminal_follow(master) &&
            made.streams[0] != FP_STREAM_TERMINAL)
            keys = open("/dev/tty", O_RDONLY | O_NONBLOCK);
        if (awaited[5].revents)
            pass_keys(&keys);
        if (awaited[3].revents)
            fp_input_advance();
        if (awaited[4].revents)
            status = hear_server(talk, message);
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
