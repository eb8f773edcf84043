#include "providers/native/instance.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/files.h"
#include "providers/native/channel.h"

enum {
    MOVING_PATIENCE_US = 5 * G_USEC_PER_SEC
};

/* If init has already failed, waiting for it tells why. */
static void send_layers(const fp_instance *instance, const fp_lower_layers *lower)
{
    GArray *reused = instance->workspace.overlays;
    fp_mount_header head = { (uint32_t)lower->count, reused->len, lower->frozen,
                             g_strv_length(lower->protected) };
    g_autoptr(GString) message = fp_channel_compose(&head, sizeof head);
    fp_channel_add(message, instance->workspace.layer.text);
    for (size_t i = lower->count; i-- > 0;)
        fp_channel_add(message, lower->layers[i].text);
    for (char **path = lower->protected; *path; path++)
        fp_channel_add(message, *path);
    fp_wire_send(instance->socket, FP_ISOLATE_MOUNT, message->str, message->len);
    for (guint i = 0; i < reused->len; i++) {
        const fp_overlay *overlay = &g_array_index(reused, fp_overlay, i);
        if (fp_wire_send_fds(instance->socket, FP_ISOLATE_REUSE, &overlay->tag, sizeof overlay->tag,
                             &overlay->spare, 1) < 0)
            shutdown(instance->socket, SHUT_WR);
    }
    g_array_set_size(reused, 0);
}

fp_instance *fp_instance_order(fp_spawner *spawner, const fp_limits *limits, fp_workspace workspace,
                               const fp_lower_layers *lower, fp_error *err)
{
    fp_instance *instance = g_new(fp_instance, 1);
    *instance = (fp_instance){
        .socket = -1,
        .handles = { -1, -1, -1, -1, -1, -1, -1 },
        .workspace = workspace,
        .limits = *limits,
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
    send_layers(instance, lower);
    return instance;
}

fp_instance *fp_instance_adopt(int socket)
{
    fp_instance *instance = g_new(fp_instance, 1);
    *instance = (fp_instance){ .socket = socket, .workspace.fd = -1 };
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        instance->handles[i] = -1;
    return instance;
}

int fp_instance_await_ready(fp_instance *instance, fp_error *err)
{
    fp_automessage fp_message ready = { 0 };
    if (instance->handles[FP_READY_PIDFD] >= 0)
        return 0;
    for (;; fp_message_clear(&ready)) {
        if (fp_channel_await(instance->socket, &ready, NULL, err) < 0)
            return -1;
        if (ready.type != FP_ISOLATE_OVERLAY || ready.fd_count != 2)
            break;
        fp_overlay overlay = { .context = fp_take_fd(&ready.fds[0]),
                               .spare = fp_take_fd(&ready.fds[1]) };
        memcpy(&overlay.tag, ready.data, MIN(ready.size, sizeof overlay.tag));
        g_array_append_val(instance->workspace.overlays, overlay);
    }
    if (ready.type != FP_ISOLATE_READY || ready.fd_count != FP_READY_FD_COUNT)
        return fp_fail(err, FP_UNAVAILABLE, "forkpen-init does not match this server; reinstall");
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        instance->handles[i] = fp_take_fd(&ready.fds[i]);
    return 0;
}

bool fp_instance_is_alive(const fp_instance *instance)
{
    return poll(&(struct pollfd){ instance->socket, POLLRDHUP }, 1, 0) == 0;
}

void fp_instance_await_idle(fp_instance *instance)
{
    fp_wire_send(instance->socket, FP_ISOLATE_AWAIT_IDLE, NULL, 0);
}

int fp_instance_hear_idle(fp_instance *instance)
{
    fp_automessage fp_message message = { 0 };
    if (fp_wire_receive(instance->socket, sizeof instance->keepers, &message) < 0 ||
        message.type != FP_ISOLATE_IDLE || message.size != sizeof instance->keepers)
        return -1;
    return memcmp(message.data, &instance->keepers, message.size) == 0;
}

static bool is_moving(const fp_instance *instance)
{
    g_autoptr(GString) name = fp_read_file(instance->handles[FP_READY_PROC], "1/comm", 64);
    return name && g_str_equal(name->str, FP_MOVING_NAME "\n");
}

void fp_instance_await_whole_folders(const fp_instance *instance)
{
    gint64 deadline = g_get_monotonic_time() + MOVING_PATIENCE_US;
    struct pollfd gone = { instance->handles[FP_READY_PIDFD], POLLIN };
    while (is_moving(instance) && g_get_monotonic_time() < deadline && poll(&gone, 1, 1) <= 0)
        ;
}

bool fp_instance_call_off_rename(fp_instance *instance)
{
    return is_moving(instance) && shutdown(instance->socket, SHUT_WR) == 0;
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
}

bool fp_instance_salvage(fp_instance *instance, fp_workspace *workspace)
{
    fp_instance_end(instance);
    if (!fp_workspace_reset(&instance->workspace))
        return false;
    *workspace = instance->workspace;
    instance->workspace = (fp_workspace){ .fd = -1 };
    return true;
}

void fp_instance_free(fp_instance *instance)
{
    fp_instance_end(instance);
    fp_close(&instance->socket);
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        fp_close(&instance->handles[i]);
    if (instance->cgroup)
        fp_cgroup_free(instance->cgroup);
    fp_workspace_discard(&instance->workspace);
    g_free(instance);
}
