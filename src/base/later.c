#include "base/later.h"

#include <glib.h>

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
