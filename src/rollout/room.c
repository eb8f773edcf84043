#include "rollout/room.h"

#include <math.h>
#include <sched.h>

#include "base/files.h"
#include "base/units.h"
#include "drive/feed.h"
#include "limits/limits.h"
#include "limits/own_cgroup.h"
#include "rollout/tasks/task.h"

enum {
    WHOLE_CPU = 1000,
    USUAL_MEMORY = 256 << 20,
    LOOK_UP_EVERY_US = 200000,
};

static GMutex lock;
static GCond changed;
static fp_share capacity, taken;
static GQueue starters; /* in order, so that small attempts cannot keep a large one out */

fp_share fp_share_of_attempt(const json_t *task)
{
    return (fp_share){ llround(ceil(fp_number(task, "cpus", 0) * WHOLE_CPU)),
                       (int64_t)fp_number(task, "memory", USUAL_MEMORY) };
}

fp_share fp_share_of_command(const json_t *task)
{
    return (fp_share){ json_object_get(task, "cpus") ? 0 : WHOLE_CPU };
}

fp_share fp_share_of_verifier(const json_t *task)
{
    fp_share share = fp_share_of_attempt(task);
    share.millicpus += fp_share_of_command(task).millicpus;
    return share;
}

/* In a container, its quota. */
static int64_t machine_millicpus(void)
{
    cpu_set_t usable;
    int64_t count = sched_getaffinity(0, sizeof usable, &usable) < 0 ? g_get_num_processors()
                                                                     : (guint)CPU_COUNT(&usable);
    g_autofree char *cgroup = fp_own_cgroup(NULL);
    g_autofree char *path = g_strconcat(cgroup, "/cpu.max", NULL);
    g_autoptr(GString) limit = cgroup ? fp_read_file(AT_FDCWD, path, 64) : NULL;
    char *rest = "";
    int64_t quota = limit ? g_ascii_strtoll(limit->str, &rest, 10) : 0,
            period = g_ascii_strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? CLAMP(quota * WHOLE_CPU / period, WHOLE_CPU, count * WHOLE_CPU)
                                   : count * WHOLE_CPU;
}

static bool fits(fp_share share, fp_share beside)
{
    return share.millicpus + beside.millicpus <= capacity.millicpus &&
           share.memory + beside.memory <= capacity.memory;
}

int fp_room_take(fp_room *room, fp_share share, const fp_caller *caller, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (capacity.memory == 0)
        capacity = (fp_share){ machine_millicpus(), fp_machine_memory() / 10 * 9 };
    if (!fits(share, (fp_share){ 0 }))
        return fp_fail(err, FP_TOO_LARGE,
                       "it needs more than this machine's %jd processors and %s; give it less with "
                       "--cpus and --memory",
                       (intmax_t)capacity.millicpus / WHOLE_CPU,
                       fp_format_size(capacity.memory).text);
    /* A command never queues behind a start, which may be waiting for its attempt's memory. */
    bool is_start = share.memory > 0, may_enter;
    if (is_start)
        g_queue_push_tail(&starters, room);
    while (
        !(may_enter = fits(share, taken) && (!is_start || g_queue_peek_head(&starters) == room)) &&
        !fp_caller_is_gone(caller))
        g_cond_wait_until(&changed, &lock, g_get_monotonic_time() + LOOK_UP_EVERY_US);
    if (g_queue_remove(&starters, room))
        g_cond_broadcast(&changed);
    if (!may_enter)
        return fp_fail(err, FP_INTERRUPTED, "the caller went away");
    taken = (fp_share){ taken.millicpus + share.millicpus, taken.memory + share.memory };
    room->share = share;
    return 0;
}

void fp_room_leave(fp_room *room)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    taken =
        (fp_share){ taken.millicpus - room->share.millicpus, taken.memory - room->share.memory };
    room->share = (fp_share){ 0 };
    g_cond_broadcast(&changed);
}
