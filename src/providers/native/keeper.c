#include "providers/native/keeper.h"

#include <math.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/files.h"
#include "call/protocol.h"
#include "providers/native/channel.h"

enum {
    /* Long enough for init to finish moving a large folder, which a kill would leave in halves. */
    CONFIRMATION_US = 2 * G_USEC_PER_SEC,
    STALLED_SEND_S = 2,
    /* Under a limit of this many processes, a few keepers make no difference. */
    AMPLE_PIDS = 1000,
    MOST_KEEPERS_ALLOWED_FOR = 64,
};

/* Last on the PATH, so that finding other programs costs no more. */
static void add_variable(GString *message, const char *variable)
{
    bool extends = g_str_has_prefix(variable, "PATH=") && !strstr(variable, FP_CALL_FOLDER);
    g_string_append(message, variable);
    fp_channel_add(message, extends ? ":" FP_CALL_FOLDER : "");
}

static GString *encode(const fp_instance *instance, const fp_launch *launch,
                       const fp_limits *limits)
{
    /* An rlimit would add up all that the shell has done in earlier calls. */
    int64_t cpu_seconds = launch->keeper ? 0 : (int64_t)ceil(limits->cpu_time_s);
    fp_spawn_header head = { .argument_count = g_strv_length(launch->argv),
                             .variable_count = g_strv_length(launch->environment),
                             .place_count = launch->places ? g_strv_length(launch->places) : 0,
                             .umask = launch->umask,
                             .terminal = launch->terminal,
                             .processes =
                                 instance->cgroup ? fp_cgroup_process_rlimit(instance->cgroup) : 0,
                             .open_files = limits->open_files,
                             .cpu_seconds = cpu_seconds,
                             .file_size = limits->disk };
    for (int stream = 0; stream < 3; stream++)
        head.null_streams |= (uint32_t)(launch->streams[stream] < 0) << stream;
    GString *message = fp_channel_compose(&head, sizeof head);
    fp_channel_add(message, launch->folder);
    for (char **word = launch->argv; *word; word++)
        fp_channel_add(message, *word);
    for (char **variable = launch->environment; *variable; variable++)
        add_variable(message, *variable);
    for (uint32_t i = 0; i < head.place_count; i++)
        fp_channel_add(message, launch->places[i]);
    return message;
}

/* Sends one end of a new socket, with `extra` unless that is -1, and returns the other. */
static int open_line(int to, fp_isolate_message type, int extra)
{
    int pair[2];
    const struct timeval patience = { STALLED_SEND_S };
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    fp_autoclose int near_end = pair[0], far_end = pair[1];
    if (setsockopt(near_end, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        fcntl(to, F_SETFL, O_NONBLOCK) < 0 ||
        fp_wire_send_fds(to, type, NULL, 0, (int[]){ far_end, extra }, extra < 0 ? 1 : 2) < 0)
        return -1;
    return fp_take_fd(&near_end);
}

/* Init's children are keepers, unless one was killed and left it orphans. */
static void allow_for_keepers(fp_instance *instance)
{
    if (!instance->cgroup || instance->limits.pids >= AMPLE_PIDS)
        return;
    int64_t count = 0;
    g_autoptr(GString) children =
        fp_read_file(instance->handles[FP_READY_PROC], "1/task/1/children", 1 << 16);
    for (size_t i = 0; children && i < children->len; i++)
        count += children->str[i] == ' ';
    fp_cgroup_allow_keepers(instance->cgroup, MIN(count + 1, MOST_KEEPERS_ALLOWED_FOR));
}

int fp_keeper_order(fp_instance *instance)
{
    int keeper = open_line(instance->socket, FP_ISOLATE_KEEP, -1);
    instance->keepers += keeper >= 0;
    return keeper;
}

int fp_keeper_order_call(int keeper, int state)
{
    return open_line(keeper, FP_ISOLATE_SHELL_CALL, state);
}

int fp_keeper_start(fp_instance *instance, const fp_launch *launch, const fp_limits *limits,
                    bool only, fp_error *err)
{
    if (!only)
        allow_for_keepers(instance);
    g_autoptr(GString) message = encode(instance, launch, limits);
    if (message->len > FP_ISOLATE_MAX_REQUEST)
        return fp_fail(err, FP_TOO_LARGE, "the command and its environment exceed %d MiB",
                       FP_ISOLATE_MAX_REQUEST >> 20);
    int streams[3];
    size_t count = 0;
    for (int stream = 0; stream < 3; stream++)
        if (launch->streams[stream] >= 0)
            streams[count++] = launch->streams[stream];
    fp_workspace_expose(&instance->workspace);
    fp_autoclose int keeper = only             ? fcntl(instance->socket, F_DUPFD_CLOEXEC, 0)
                              : launch->keeper ? fcntl(*launch->keeper, F_DUPFD_CLOEXEC, 0)
                                               : fp_keeper_order(instance);
    /* If init could not fork, the send may fail with the reason already waiting to be read. */
    if (keeper < 0 ||
        (fp_wire_send_fds(keeper, FP_ISOLATE_SPAWN, message->str, message->len, streams, count) <
             0 &&
         errno != EPIPE) ||
        fcntl(keeper, F_SETFL, O_NONBLOCK) < 0)
        return fp_fail_errno(err, "reach the sandbox");
    return fp_take_fd(&keeper);
}

void fp_keeper_signal(int keeper, int signal_number)
{
    int32_t number = signal_number;
    fp_wire_send(keeper, FP_ISOLATE_SIGNAL, &number, sizeof number);
}

fp_keeper_news fp_keeper_hear(int keeper, fp_exit_report *report, int *stop_signal)
{
    fp_automessage fp_message message = { 0 };
    if (fp_wire_receive(keeper, sizeof *report, &message) < 0 || message.fd_count > 0)
        return FP_KEEPER_LOST;
    if (message.type == FP_ISOLATE_STOPPED && message.size == sizeof *stop_signal) {
        memcpy(stop_signal, message.data, message.size);
        return FP_KEEPER_STOPPED;
    }
    if (message.type == FP_ISOLATE_EXITED && message.size == sizeof *report) {
        memcpy(report, message.data, message.size);
        return FP_KEEPER_EXITED;
    }
    return FP_KEEPER_LOST;
}

static bool await_event(int keeper, short event, gint64 deadline)
{
    return g_get_monotonic_time() < deadline &&
           fp_poll_until(&(struct pollfd){ keeper, event }, 1, deadline) > 0;
}

bool fp_keeper_kill(int keeper, gint64 travel_us, fp_exit_report *report)
{
    gint64 deadline = g_get_monotonic_time() + CONFIRMATION_US + travel_us;
    fp_keeper_news news = FP_KEEPER_STOPPED;
    fp_keeper_signal(keeper, SIGKILL);
    for (int ignored; news == FP_KEEPER_STOPPED && await_event(keeper, POLLIN, deadline);)
        news = fp_keeper_hear(keeper, report, &ignored);
    if (news != FP_KEEPER_EXITED) {
        *report = (fp_exit_report){ .wait_status = SIGKILL };
        return false;
    }
    /* The command ended by itself just then. Its keeper kills the rest, and exits. */
    bool lingered = report->lingers;
    report->lingers = false;
    return !lingered || await_event(keeper, POLLRDHUP, deadline);
}

bool fp_keeper_kill_leftovers(int keeper)
{
    fp_keeper_signal(keeper, SIGKILL);
    return await_event(keeper, POLLRDHUP, g_get_monotonic_time() + CONFIRMATION_US);
}
