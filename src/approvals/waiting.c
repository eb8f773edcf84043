#include <sys/eventfd.h>

#include "approvals/queue.h"
#include "base/clock.h"
#include "base/fd.h"

static GMutex lock;
static GSList *bells; /* of pointers to each waiter's eventfd */
static gint closed;   /* atomic */

void fp_approvals_wake(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GSList *link = bells; link; link = link->next)
        eventfd_write(*(int *)link->data, 1);
}

void fp_approvals_close(void)
{
    g_atomic_int_set(&closed, 1);
    fp_approvals_wake();
}

bool fp_approvals_are_closed(void)
{
    return g_atomic_int_get(&closed);
}

static void set_listening(int *bell, bool listens)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    bells = listens ? g_slist_prepend(bells, bell) : g_slist_remove(bells, bell);
}

fp_approval_state fp_approval_wait(const char *id, gint64 deadline, int fd, short events)
{
    fp_autoclose int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct pollfd sources[] = { { bell, POLLIN }, { fd, (short)(events | POLLRDHUP) } };
    fp_approval_state state;
    set_listening(&bell, true);
    while ((state = fp_approval_state_of(id)) == FP_APPROVAL_PENDING && bell >= 0 &&
           !sources[1].revents && !fp_approvals_are_closed() &&
           fp_poll_until(sources, G_N_ELEMENTS(sources), deadline) != 0)
        eventfd_read(bell, &(eventfd_t){ 0 });
    set_listening(&bell, false);
    return state;
}
