#include "providers/native/instance.h"

#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/files.h"
#include "providers/native/channel.h"

static int send_layers(const fp_instance *instance, const fp_lower_layers *lower)
{
    fp_mount_header head = { (uint32_t)lower->count, lower->frozen };
    g_autoptr(GString) message = fp_channel_compose(&head, sizeof head);
    fp_channel_add(message, instance->workspace.layer.text);
    for (size_t i = lower->count; i-- > 0;)
        fp_channel_add(message, lower->layers[i].text);
    return fp_wire_send(instance->socket, FP_ISOLATE_MOUNT, message->str, message->len);
}

static GArray *descriptor_list(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(list, (GDestroyNotify)fp_close);
    return list;
}

fp_instance *fp_instance_order(fp_spawner *spawner, const fp_limits *limits, fp_workspace workspace,
                               const fp_lower_layers *lower, fp_error *err)
{
    fp_instance *instance = g_new(fp_instance, 1);
    *instance = (fp_instance){
        .socket = -1,
        .handles = { -1, -1, -1, -1, -1 },
        .workspace = workspace,
        .limits = *limits,
        .tree_overlays = descriptor_list(),
        .shared_overlays = descriptor_list(),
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
    send_layers(instance, lower);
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
        if (ready.type != FP_ISOLATE_OVERLAY)
            break;
        g_array_append_vals(*ready.data ? instance->tree_overlays : instance->shared_overlays,
                            ready.fds, (guint)ready.fd_count);
        ready.fd_count = 0;
    }
    if (ready.type != FP_ISOLATE_READY || ready.fd_count != FP_READY_FD_COUNT)
        return fp_fail(err, FP_UNAVAILABLE, "forkpen-init does not match this server; reinstall");
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        instance->handles[i] = fp_take_fd(&ready.fds[i]);
    return 0;
}

static int refresh_each(const GArray *overlays, fp_error *err)
{
    /* Reconfiguring a file system, even to what it was, drops its cache of names. */
    for (guint i = 0; i < overlays->len; i++)
        if (fsconfig(g_array_index(overlays, int, i), FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
            return fp_fail_errno(err, "refresh the sandbox's view of the host");
    return 0;
}

int fp_instance_refresh(fp_instance *instance, bool trees_too, fp_error *err)
{
    return trees_too && refresh_each(instance->tree_overlays, err) < 0
               ? -1
               : refresh_each(instance->shared_overlays, err);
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
    /* Each context keeps its overlay, and so the layer, in use. */
    g_array_set_size(instance->tree_overlays, 0);
    g_array_set_size(instance->shared_overlays, 0);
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
    fp_close(&instance->socket);
    g_array_unref(instance->tree_overlays);
    g_array_unref(instance->shared_overlays);
    for (size_t i = 0; i < FP_READY_FD_COUNT; i++)
        fp_close(&instance->handles[i]);
    if (instance->cgroup)
        fp_cgroup_free(instance->cgroup);
    fp_workspace_discard(&instance->workspace);
    g_free(instance);
}
