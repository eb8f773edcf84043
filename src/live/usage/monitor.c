#include "live/usage/monitor.h"

#include <poll.h>

#include "base/clock.h"
#include "base/threads.h"
#include "live/mounted.h"

/* Returns once init is alone or gone. */
static void await_idle(fp_live *live)
{
    for (;;) {
        gint64 due;
        if (fp_live_check_limits(live, &due) != FP_LIMIT_NONE)
            fp_live_kill(live, NULL);
        if (fp_poll_until(&(struct pollfd){ live->instance->socket, POLLIN }, 1, due) > 0)
            return;
    }
}

static void ask(fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    fp_instance_await_idle(live->instance);
}

static int hear(fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    int alone = fp_instance_hear_idle(live->instance);
    live->lingering &= alone <= 0;
    return alone;
}

static void monitor(void *context)
{
    fp_error ignored;
    g_autoptr(fp_live) live = context;
    int alone;
    do {
        ask(live);
        await_idle(live);
    } while ((alone = hear(live)) == 0);
    fp_live_enforce_limits(live);
    if (alone < 0)
        fp_live_kill(live, "the sandbox's init was killed");

    g_autoptr(fp_sandbox) held = fp_sandbox_hold(live->sandbox.text, &ignored);
    if (!held || fp_mounted_find(held) != live)
        return;
    live->monitored = false;
    if (live->resident.data && live->resident.has_ended(live->resident.data))
        live->resident.release(g_steal_pointer(&live->resident.data));
    fp_mounted_leave(held, &ignored);
}

int fp_monitor_start(fp_live *live, fp_error *err)
{
    if (live->monitored)
        return 0;
    live->monitored = fp_thread_start(monitor, fp_live_ref(live), err) == 0;
    if (live->monitored)
        return 0;
    fp_live_kill(live, "the server could not watch the sandbox");
    fp_live_unref(live);
    return -1;
}
