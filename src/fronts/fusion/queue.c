#include "fronts/fusion/queue.h"

typedef struct {
    GCond turn;
    bool has_slot;
} waiter;

static GMutex lock;
static GQueue waiting;
static unsigned taken;

bool fp_slot_take(unsigned slots, gint64 deadline)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (taken < slots) {
        taken++;
        return true;
    }
    waiter self = { 0 };
    g_queue_push_tail(&waiting, &self);
    while (!self.has_slot && g_cond_wait_until(&self.turn, &lock, deadline))
        ;
    if (!self.has_slot)
        g_queue_remove(&waiting, &self);
    g_cond_clear(&self.turn);
    return self.has_slot;
}

void fp_slot_release(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    waiter *next = g_queue_pop_head(&waiting);
    if (!next) {
        taken--;
        return;
    }
    next->has_slot = true;
    g_cond_signal(&next->turn);
}
