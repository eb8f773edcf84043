#include "fronts/cli/connection.h"

#include <stdlib.h>

#include "base/text.h"

enum {
    LARGEST_PIECE = 1 << 20
};

static void hand_over(fp_attachment *self, const fp_terminal *made, fp_streams *streams,
                      unsigned activity_interval_ms)
{
    fp_streams_header head = { .activity_interval_ms = activity_interval_ms };
    memcpy(head.streams, made->streams, sizeof head.streams);
    fp_wire_send_fds(self->fd, FP_CLIENT_STREAMS, &head, sizeof head, streams->far,
                     streams->far_count);
}

/* A command can stop over and over while the client is not reading; that must not block us. */
static void report_stop(fp_attachment *self, int signal_number)
{
    int unread = 0;
    if (ioctl(self->fd, TIOCOUTQ, &unread) == 0 && unread < 1 << 14)
        fp_wire_send(self->fd, FP_CLIENT_STOPPED, &signal_number, sizeof signal_number);
}

static fp_caller_news hear(fp_attachment *self, int *signal_number)
{
    fp_automessage fp_message message = { 0 };
    if (fp_wire_receive(self->fd, sizeof *signal_number, &message) < 0)
        return FP_CALLER_GONE;
    if (message.type != FP_CLIENT_SIGNAL || message.size != sizeof *signal_number)
        return FP_CALLER_SAW_OUTPUT;
    memcpy(signal_number, message.data, message.size);
    return FP_CALLER_SIGNALLED;
}

static int borrow(fp_session *session, fp_client_message what)
{
    fp_automessage fp_message answer = { 0 };
    int socket = session->caller.connection;
    if (fp_wire_send(socket, what, NULL, 0) < 0 || fp_wire_receive(socket, 0, &answer) < 0 ||
        answer.fd_count != 1)
        return -1;
    return fp_take_fd(&answer.fds[0]);
}

int fp_session_open_stdin(fp_session *session, fp_error *err)
{
    int fd = borrow(session, FP_CLIENT_STDIN);
    return fd < 0 ? fp_fail_errno(err, "read the standard input") : fd;
}

int fp_session_open_stdout(fp_session *session, fp_error *err)
{
    int fd = borrow(session, FP_CLIENT_OUTPUT);
    return fd < 0 ? fp_fail_errno(err, "write the standard output") : fd;
}

int fp_session_open_terminal(fp_session *session)
{
    return borrow(session, FP_CLIENT_TERMINAL);
}

void fp_session_hand_over(fp_session *session, const char *const *argv)
{
    uint32_t count = g_strv_length((char **)argv);
    g_autoptr(GString) message = g_string_new_len((const char *)&count, sizeof count);
    for (; *argv; argv++)
        g_string_append_len(message, *argv, (gssize)strlen(*argv) + 1);
    fflush(session->out);
    fflush(session->err);
    fp_wire_send(session->caller.connection, FP_CLIENT_BECOME, message->str, message->len);
}

static ssize_t send_output(void *cookie, const char *data, size_t size)
{
    const fp_output_channel *channel = cookie;
    for (size_t sent = 0; sent < size; sent += LARGEST_PIECE)
        if (fp_wire_send(channel->socket, channel->type, data + sent,
                         MIN(size - sent, LARGEST_PIECE)) < 0)
            return 0;
    return (ssize_t)size;
}

/* What was printed first must arrive first, when both streams go to one place. */
static ssize_t send_error_output(void *cookie, const char *data, size_t size)
{
    fp_connection *connection = cookie;
    fflush(connection->session.out);
    return send_output(&connection->channels[1], data, size);
}

static void open_outputs(fp_connection *connection, int socket)
{
    fp_session *session = &connection->session;
    connection->channels[0] = (fp_output_channel){ socket, FP_CLIENT_STDOUT };
    connection->channels[1] = (fp_output_channel){ socket, FP_CLIENT_STDERR };
    session->out =
        fopencookie(&connection->channels[0], "w", (cookie_io_functions_t){ .write = send_output });
    session->err =
        fopencookie(connection, "w", (cookie_io_functions_t){ .write = send_error_output });
    setvbuf(session->err, NULL, _IOLBF, 0);
}

static int read_greeting(fp_connection *connection)
{
    const fp_message *greeting = &connection->greeting;
    const fp_hello *hello = &connection->hello;
    fp_session *session = &connection->session;
    size_t offset = sizeof *hello;
    g_autofree char **folder = fp_message_strings(greeting, &offset, 1);
    session->argv = fp_message_strings(greeting, &offset, hello->argument_count);
    session->caller.environment = fp_message_strings(greeting, &offset, hello->variable_count);
    if (!folder || !session->argv || !session->caller.environment)
        return -1;
    session->argc = (int)hello->argument_count;
    session->caller.cwd = *folder[0] == '/' ? folder[0] : NULL;
    session->caller.umask = hello->umask;
    session->out_is_terminal = hello->terminal.streams[1] == FP_STREAM_TERMINAL;
    session->err_is_terminal = hello->terminal.streams[2] == FP_STREAM_TERMINAL;
    session->columns = hello->terminal.size.ws_col;
    session->attachment = &connection->attachment;
    connection->attachment = (fp_attachment){ .terminal = hello->terminal,
                                              .fd = session->caller.connection,
                                              .hears_late = true,
                                              .hand_over = hand_over,
                                              .hear = hear,
                                              .report_stop = report_stop };
    return 0;
}

fp_connection *fp_connection_accept(int socket)
{
    g_autoptr(fp_connection) connection = g_new0(fp_connection, 1);
    fp_message *greeting = &connection->greeting;
    struct ucred peer = { .uid = (uid_t)-1 };
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
    connection->session.caller = (fp_caller){
        .front = "cli", .role = FP_OPERATOR, .uid = peer.uid, .pid = peer.pid, .connection = socket
    };
    open_outputs(connection, socket);
    if (peer.uid != geteuid() || fp_wire_receive(socket, FP_CLIENT_MAX_MESSAGE, greeting) < 0 ||
        greeting->type != FP_CLIENT_HELLO || greeting->size < sizeof connection->hello.version)
        return NULL;
    memcpy(&connection->hello, greeting->data, MIN(greeting->size, sizeof connection->hello));
    if (fp_connection_is_same_version(connection) && read_greeting(connection) < 0)
        return NULL;
    return g_steal_pointer(&connection);
}

bool fp_connection_is_same_version(const fp_connection *connection)
{
    return strncmp(connection->hello.version, FP_VERSION, sizeof connection->hello.version) == 0;
}

void fp_connection_finish(fp_connection *connection, int status, bool server_is_leaving)
{
    int *socket = &connection->session.caller.connection;
    fflush(connection->session.out);
    fflush(connection->session.err);
    fp_wire_send(*socket, FP_CLIENT_EXIT, &(fp_exit){ status, server_is_leaving }, sizeof(fp_exit));
    /* Left open, it closes with the process, which is what the client waits for. */
    if (server_is_leaving)
        fp_take_fd(socket);
}

void fp_connection_refuse(fp_connection *connection, const char *reason)
{
    g_autofree char *line = fp_printable(reason);
    fprintf(connection->session.err, "forkpen: %s\n", line);
    fp_connection_finish(connection, FP_EXIT_REFUSED, false);
}

void fp_connection_ask_retry(fp_connection *connection)
{
    fp_wire_send(connection->session.caller.connection, FP_CLIENT_RETRY, NULL, 0);
}

void fp_connection_free(fp_connection *connection)
{
    fp_session *session = &connection->session;
    fclose(session->err);
    fclose(session->out);
    fp_close(&session->caller.connection);
    free(session->argv);
    free(session->caller.environment);
    fp_message_clear(&connection->greeting);
    g_free(connection);
}
