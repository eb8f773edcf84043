#include "shell/turn.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/fd.h"

struct fp_turn {
    fp_id sandbox;
    int bell; /* if it had to wait: rung once it is first */
};

static GMutex lock;
static GQueue turns;

static fp_turn *first_for(const fp_id *sandbox)
{
    for (const GList *link = turns.head; link; link = link->next)
        if (g_str_equal(((fp_turn *)link->data)->sandbox.text, sandbox->text))
            return link->data;
    return NULL;
}

static fp_turn *join(const fp_id *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    int bell = -1;
    if (first_for(sandbox) && (bell = eventfd(0, EFD_CLOEXEC)) < 0)
        return NULL;
    g_queue_push_tail(&turns, g_memdup2(&(fp_turn){ *sandbox, bell }, sizeof(fp_turn)));
    return g_queue_peek_tail(&turns);
}

fp_turn *fp_turn_await(const fp_id *sandbox, int connection, fp_error *err)
{
    g_autoptr(fp_turn) turn = join(sandbox);
    if (!turn) {
        fp_error_set_errno(err, "create an eventfd");
        return NULL;
    }
    struct pollfd sources[] = { { turn->bell, POLLIN }, { connection, POLLRDHUP } };
    while (turn->bell >= 0 && poll(sources, G_N_ELEMENTS(sources), -1) <= 0)
        ;
    if (!sources[1].revents)
        return g_steal_pointer(&turn);
    fp_error_set(err, FP_INTERRUPTED, "the caller went away while it waited for the shell");
    return NULL;
}

void fp_turn_end(fp_turn *turn)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_remove(&turns, turn);
    const fp_turn *next = first_for(&turn->sandbox);
    if (next && next->bell >= 0)
        eventfd_write(next->bell, 1);
    fp_close(&turn->bell);
    g_free(turn);
}
