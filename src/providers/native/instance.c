#include "providers/native/instance.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/files.h"
#include "providers/native/channel.h"

enum {
    REPORT_GRACE_MS = 200
};

static int send_layers(const fp_instance *instance, const fp_id *layers, size_t count)
{
    fp_mount_header head = { .sealed_count = (uint32_t)count };
    g_autoptr(GString) message = fp_channel_compose(&head, sizeof head);
    fp_channel_add(message, instance->workspace.layer.text);
    while (count > 0)
        fp_channel_add(message, layers[--count].text);
    return fp_wire_send(instance->socket, FP_ISOLATE_MOUNT, message->str, message->len);
}

fp_instance *fp_instance_order(fp_spawner *spawner, const fp_limits *limits, fp_workspace workspace,
                               const fp_id *layers, size_t layer_count, fp_error *err)
{
    fp_instance *instance = g_new(fp_instance, 1);
    *instance = (fp_instance){
        .socket = -1, .handles = { -1, -1, -1, -1, -1 }, .workspace = workspace, .limits = *limits
    };
    /* The layer is made last, while init is busy with its namespaces. */
    if (!(instance->cgroup = fp_cgroup_new(limits, err)) ||
        (instance->socket = fp_spawner_create(spawner, limits,
                                              fp_cgroup_entrance_of(instance->cgroup), err)) < 0 ||
        (workspace.fd < 0 &&
         fp_workspace_create(&instance->workspace, &workspace.shape, err) < 0)) {
        fp_instance_free(instance);
        return NULL;
    }
    /* If init has already failed, waiting for it tells why. */
    send_layers(instance, layers, layer_count);
    return instance;
}

int fp_instance_await_ready(fp_instance *instance, fp_error *err)
{
    fp_automessage fp_message ready = { 0 };
    if (instance->handles[FP_READY_PIDFD] >= 0)
        return 0;
    if (fp_channel_await(instance->socket, &ready, NULL, err) < 0)
        return -1;
    if (ready.type != FP_ISOLATE_READY || ready.fd_count != FP_READY_FD_COUNT)
        return fp_fail(err, FP_UNAVAILABLE, "forkpen-init does not match this server; reinstall");
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        instance->handles[i] = fp_take_fd(&ready.fds[i]);
    return 0;
}

int fp_instance_spawn(fp_instance *instance, const fp_instance_command *command, fp_error *err)
{
    const fp_limits *limits = &instance->limits;
    fp_spawn_header head = { .argument_count = g_strv_length(command->argv),
                             .variable_count = g_strv_length(command->environment),
                             .umask = command->umask,
                             .terminal = command->terminal,
                             .processes = fp_cgroup_process_rlimit(instance->cgroup),
                             .open_files = limits->open_files,
                             .cpu_seconds = (int64_t)ceil(limits->cpu_time_s),
                             .file_size = limits->disk };
    g_autoptr(GString) message = fp_channel_compose(&head, sizeof head);
    fp_channel_add(message, command->folder);
    for (char **word = command->argv; *word; word++)
        fp_channel_add(message, *word);
    for (char **variable = command->environment; *variable; variable++)
        fp_channel_add(message, *variable);
    if (message->len > FP_ISOLATE_MAX_REQUEST)
        return fp_fail(err, FP_TOO_LARGE, "the command and its environment exceed %d MiB",
                       FP_ISOLATE_MAX_REQUEST >> 20);
    fp_workspace_expose(&instance->workspace);
    if (fp_wire_send_fds(instance->socket, FP_ISOLATE_SPAWN, message->str, message->len,
                         command->streams, 3) < 0)
        return fp_fail_errno(err, "reach the sandbox");
    /* From here on init shares a sandbox with hostile code, and must not be able to stall us. */
    return fcntl(instance->socket, F_SETFL, O_NONBLOCK) < 0 ? fp_fail_errno(err, "use a socket")
                                                            : 0;
}

void fp_instance_signal(fp_instance *instance, int signal_number)
{
    int32_t number = signal_number;
    fp_wire_send(instance->socket, FP_ISOLATE_SIGNAL, &number, sizeof number);
}

fp_init_news fp_instance_hear(fp_instance *instance, fp_exit_report *report, int *stop_signal)
{
    fp_automessage fp_message message = { 0 };
    if (fp_wire_receive(instance->socket, sizeof *report, &message) < 0 || message.fd_count > 0)
        return FP_INIT_LOST;
    if (message.type == FP_ISOLATE_STOPPED && message.size == sizeof *stop_signal) {
        memcpy(stop_signal, message.data, message.size);
        return FP_INIT_STOPPED;
    }
    if (message.type == FP_ISOLATE_EXITED && message.size == sizeof *report) {
        memcpy(report, message.data, message.size);
        return FP_INIT_EXITED;
    }
    return FP_INIT_LOST;
}

void fp_instance_kill(fp_instance *instance, fp_exit_report *report)
{
    int ignored;
    fp_instance_signal(instance, SIGKILL);
    if (poll(&(struct pollfd){ instance->socket, POLLIN }, 1, REPORT_GRACE_MS) <= 0 ||
        fp_instance_hear(instance, report, &ignored) != FP_INIT_EXITED)
        *report = (fp_exit_report){ .wait_status = SIGKILL };
    fp_instance_end(instance);
}

void fp_instance_end(fp_instance *instance)
{
    fp_error ignored;
    if (instance->socket < 0)
        return;
    /* One that is still being built either gets ready or, finding no more to read, exits. */
    if (instance->handles[FP_READY_PIDFD] < 0) {
        shutdown(instance->socket, SHUT_WR);
        fp_instance_await_ready(instance, &ignored);
    }
    /* Init's own exit is reported only after that of everything in its namespace. */
    int pidfd = instance->handles[FP_READY_PIDFD];
    if (pidfd >= 0)
        pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
    struct pollfd gone = pidfd >= 0 ? (struct pollfd){ pidfd, POLLIN }
                                    : (struct pollfd){ instance->socket, POLLRDHUP };
    TEMP_FAILURE_RETRY(poll(&gone, 1, -1));
    fp_close(&instance->socket);
}

bool fp_instance_salvage(fp_instance *instance, fp_workspace *workspace)
{
    fp_instance_end(instance);
    if (!fp_workspace_reset(&instance->workspace))
        return false;
    *workspace = instance->workspace;
    instance->workspace.fd = -1;
    return true;
}

void fp_instance_free(fp_instance *instance)
{
    fp_instance_end(instance);
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        fp_close(&instance->handles[i]);
    if (instance->cgroup)
        fp_cgroup_free(instance->cgroup);
    fp_workspace_discard(&instance->workspace);
    g_free(instance);
}
