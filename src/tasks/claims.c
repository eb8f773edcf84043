#include "tasks/claims.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "approvals/approvals.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/stopping.h"
#include "database/cipher.h"
#include "drive/feed.h"

enum {
    PATIENCE_S = 5
};

typedef struct {
    const char *id;
    int bell;
} watcher;

static GMutex lock;
static GCond released;
static GSList *claimed, *watchers;

static fp_task *find(const char *id)
{
    for (GSList *link = claimed; link; link = link->next)
        if (g_str_equal(((fp_task *)link->data)->id, id))
            return link->data;
    return NULL;
}

fp_task *fp_task_claim(const char *id, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    fp_task task = { .counted_until = g_get_monotonic_time(), .deadline = G_MAXINT64 };
    if (find(id)) {
        fp_error_set(err, FP_CONFLICT, "task %s is busy; try again", id);
        return NULL;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, task.line) < 0) {
        fp_error_set_errno(err, "open a socket");
        return NULL;
    }
    g_strlcpy(task.id, id, sizeof task.id);
    task.news = json_array();
    claimed = g_slist_prepend(claimed, g_memdup2(&task, sizeof task));
    return claimed->data;
}

void fp_task_release(fp_task *task)
{
    g_mutex_lock(&lock);
    claimed = g_slist_remove(claimed, task);
    g_cond_broadcast(&released);
    g_mutex_unlock(&lock);
    fp_task_wake_watchers(task->id);
    json_decref(task->brief);
    json_decref(task->progress);
    json_decref(task->step.spec);
    json_decref(task->step.record);
    json_decref(task->news);
    json_decref(task->plan);
    fp_secret_free(task->password);
    close(task->line[0]);
    close(task->line[1]);
    g_free(task);
}

static void disturb(fp_task *task, fp_task_disturbance why)
{
    if (!task || task->disturbance)
        return;
    task->disturbance = why;
    shutdown(task->line[1], SHUT_RDWR);
}

void fp_task_disturb(const char *id, fp_task_disturbance why)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    disturb(find(id), why);
}

fp_task_disturbance fp_task_disturbance_of(const fp_task *task)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return task->disturbance;
}

bool fp_task_must_stop(const fp_task *task)
{
    return fp_approvals_are_closed() || fp_task_disturbance_of(task) != FP_TASK_UNDISTURBED;
}

void fp_task_set_time_left(fp_task *task, double seconds)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    task->deadline = fp_deadline(g_get_monotonic_time(), seconds);
    task->is_idle = seconds == 0;
    if (seconds < 0)
        disturb(task, FP_TASK_IS_OVERDUE);
}

void fp_tasks_keep_time(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GSList *link = claimed; link; link = link->next)
        if (((fp_task *)link->data)->deadline <= g_get_monotonic_time())
            disturb(link->data, FP_TASK_IS_OVERDUE);
}

void fp_tasks_suspend(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    gint64 deadline = fp_deadline(g_get_monotonic_time(), PATIENCE_S);
    do {
        for (GSList *link = claimed; link; link = link->next)
            disturb(link->data, FP_TASK_IS_SUSPENDED);
    } while (claimed && g_cond_wait_until(&released, &lock, deadline));
}

bool fp_tasks_are_at_work(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const GSList *link = claimed;
    while (link && ((fp_task *)link->data)->is_idle)
        link = link->next;
    return link != NULL;
}

void fp_task_wake_watchers(const char *id)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GSList *link = watchers; link; link = link->next)
        if (g_str_equal(((watcher *)link->data)->id, id))
            eventfd_write(((watcher *)link->data)->bell, 1);
}

static void set_watching(watcher *self, bool watches)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    watchers = watches ? g_slist_prepend(watchers, self) : g_slist_remove(watchers, self);
}

int fp_task_watch(const char *id, double wait_s, const fp_caller *caller,
                  int (*look)(void *context, fp_error *err), void *context, fp_error *err)
{
    if (wait_s == 0)
        return look(context, err);
    fp_autoclose int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return fp_fail_errno(err, "create an eventfd");
    watcher self = { id, bell };
    gint64 deadline = fp_deadline(g_get_monotonic_time(), wait_s);
    struct pollfd sources[] = { { bell, POLLIN },
                                { caller->connection, POLLRDHUP },
                                { fp_stopping_fd(), POLLIN } };
    int found;
    set_watching(&self, true);
    while ((found = look(context, err)) == 0 && g_get_monotonic_time() < deadline &&
           !fp_caller_is_gone(caller)) {
        /* Nobody rings for a task that goes with its sandbox. */
        gint64 soon = g_get_monotonic_time() + G_USEC_PER_SEC;
        fp_poll_until(sources, G_N_ELEMENTS(sources), MIN(deadline, soon));
        eventfd_read(bell, &(eventfd_t){ 0 });
    }
    set_watching(&self, false);
    return found;
}
