#include "history/upkeep.h"

#include "base/threads.h"
#include "history/history.h"
#include "history/squash.h"
#include "history/tree.h"

enum {
    MOST_QUEUED = 1024
};

static GMutex lock;
static bool working, collection_due;
static GQueue heads; /* of fp_id, to squash under */

/* Returns false, and lets another thread start, once nothing is left. */
static bool take_task(fp_id **head)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    *head = g_queue_pop_head(&heads);
    working = *head || collection_due;
    if (!*head)
        collection_due = false;
    return working;
}

/* What fails, as on a full disk, comes up again with later steps. */
static void work(G_GNUC_UNUSED void *nothing)
{
    fp_error ignored;
    for (fp_id *head; take_task(&head); g_free(head)) {
        if (head)
            fp_squash(head, &ignored);
        else
            fp_tree_collect();
    }
}

/* Without a thread the work waits for the next call. */
static void wake(void)
{
    fp_error ignored;
    working = working || fp_thread_start(work, NULL, &ignored) == 0;
}

void fp_history_collect(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    collection_due = true;
    wake();
}

void fp_upkeep_notice_layer(const fp_id *layer, int depth)
{
    if (depth % FP_SQUASH_FEWEST != 0)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (heads.length < MOST_QUEUED)
        g_queue_push_tail(&heads, g_memdup2(layer, sizeof *layer));
    wake();
}
