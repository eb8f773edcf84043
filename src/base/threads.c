#include "base/threads.h"

#include <errno.h>
#include <pthread.h>

#include "base/later.h"

typedef struct {
    void (*work)(void *context);
    void *context;
} task;

static GMutex lock;
static GCond ended;
static unsigned alive;

static void *run(void *argument)
{
    task given = *(task *)argument;
    g_free(argument);
    given.work(given.context);
    fp_later_run();
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    alive--;
    g_cond_broadcast(&ended);
    return NULL;
}

int fp_thread_start(void (*work)(void *context), void *context, fp_error *err)
{
    pthread_t thread;
    task *given = g_memdup2(&(task){ work, context }, sizeof(task));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if ((errno = pthread_create(&thread, NULL, run, given)) != 0) {
        g_free(given);
        return fp_fail_errno(err, "start a thread");
    }
    pthread_detach(thread);
    alive++;
    return 0;
}

void fp_threads_await(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    while (alive > 0)
        g_cond_wait(&ended, &lock);
}
