#include "base/later.h"

#include "base/files.h"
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

typedef struct {
    int dir;
    fp_id name;
} removal;

static void remove_folder(void *context)
{
    g_autofree removal *folder = context;
    fp_remove_tree(folder->dir, folder->name.text);
}

void fp_later_remove(int dir, const fp_id *name)
{
    fp_later(remove_folder, g_memdup2(&(removal){ dir, *name }, sizeof(removal)));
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
