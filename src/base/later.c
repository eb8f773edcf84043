#include "base/later.h"

#include "base/threads.h"

typedef struct {
    void (*work)(void *context);
    void *context;
} task;

static _Thread_local GQueue queued;

void fp_later(void (*work)(void *context), void *context)
{
    g_queue_push_tail(&queued, g_memdup2(&(task){ work, context }, sizeof(task)));
}

void fp_later_run(void)
{
    for (task *next; (next = g_queue_pop_head(&queued)); g_free(next))
        next->work(next->context);
}

static void adopt(void *tasks)
{
    queued = *(GQueue *)tasks;
    g_free(tasks);
}

void fp_later_hand_off(void)
{
    fp_error ignored;
    if (queued.length == 0)
        return;
    GQueue *tasks = g_memdup2(&queued, sizeof queued);
    g_queue_init(&queued);
    if (fp_thread_start(adopt, tasks, &ignored) < 0) {
        adopt(tasks);
        fp_later_run();
    }
}
