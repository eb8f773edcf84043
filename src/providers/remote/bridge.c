#include "providers/remote/bridge.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "providers/remote/bootstrap.h"

int fp_bridge_open(fp_bridge *bridge, const fp_id *place, const GThreadFunc *pumps, void *context,
                   fp_error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fp_fail_errno(err, "create a socket");
    fp_autoclose int stream = pair[1];
    g_mutex_init(&bridge->lock);
    bridge->socket = pair[0];
    for (size_t i = 0; pumps[i]; i++)
        if (!(bridge->pumps[i] = g_thread_try_new("bridge", pumps[i], context, NULL)))
            return fp_fail(err, FP_UNAVAILABLE, "cannot start a thread");
    g_autofree char *folder = g_strconcat(".cache/forkpen/place-", place->text, NULL);
    if (fp_bootstrap(stream, folder, err) == 0)
        return fp_take_fd(&stream);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bridge->lock);
    if (*bridge->loss.message)
        *err = bridge->loss;
    return -1;
}

void fp_bridge_cut(fp_bridge *bridge, const fp_error *why)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bridge->lock);
    if (why && !bridge->is_cut)
        bridge->loss = *why;
    bridge->is_cut = true;
    shutdown(bridge->socket, SHUT_RDWR);
}

bool fp_bridge_is_cut(fp_bridge *bridge)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bridge->lock);
    return bridge->is_cut;
}

char *fp_bridge_explain(fp_bridge *bridge)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bridge->lock);
    return *bridge->loss.message ? g_strdup(bridge->loss.message) : NULL;
}

void fp_bridge_close(fp_bridge *bridge)
{
    if (bridge->socket <= 0)
        return;
    fp_bridge_cut(bridge, NULL);
    for (size_t i = 0; i < FP_MOST_PUMPS && bridge->pumps[i]; i++)
        g_thread_join(bridge->pumps[i]);
    fp_close(&bridge->socket);
    g_mutex_clear(&bridge->lock);
}
