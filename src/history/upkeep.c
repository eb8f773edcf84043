#include "history/upkeep.h"

#include "base/threads.h"
#include "history/history.h"
#include "history/tree.h"

static GMutex lock;
static bool working, collection_due;

static void work(G_GNUC_UNUSED void *nothing)
{
    g_mutex_lock(&lock);
    while (collection_due) {
        collection_due = false;
        g_mutex_unlock(&lock);
        fp_tree_collect();
        g_mutex_lock(&lock);
    }
    working = false;
    g_mutex_unlock(&lock);
}

/* Without a thread the work waits for the next call. */
static void wake(void)
{
    fp_error ignored;
    working = working || fp_thread_start(work, NULL, &ignored) == 0;
}

void fp_history_collect(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    collection_due = true;
    wake();
}

void fp_upkeep_notice_layer(G_GNUC_UNUSED const fp_id *layer, G_GNUC_UNUSED int depth)
{
}
