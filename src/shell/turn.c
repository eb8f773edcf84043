#include "shell/turn.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"

struct fp_turn {
    fp_id sandbox;
    int bell;  /* if it had to wait: rung once it is first */
    char *job; /* the id of the job that its call became, or NULL */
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

void fp_turn_pass_to_job(fp_turn *turn, const char *job_id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    turn->job = g_strdup(job_id);
}

static int check_for_job(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    const char *job = first_for(sandbox)->job;
    return job ? fp_fail(err, FP_CONFLICT,
                         "the shell is busy with job %s; wait with job_status, end it with "
                         "job_kill, or use run",
                         job)
               : 0;
}

static int wait_in_line(const fp_turn *turn, int connection, gint64 deadline, fp_error *err)
{
    struct pollfd sources[] = { { turn->bell, POLLIN }, { connection, POLLRDHUP } };
    if (deadline && check_for_job(&turn->sandbox, err) < 0)
        return -1;
    while (fp_poll_until(sources, G_N_ELEMENTS(sources), deadline ? deadline : G_MAXINT64) < 0)
        ;
    if (sources[1].revents)
        return fp_fail(err, FP_INTERRUPTED, "the caller went away while it waited for the shell");
    if (sources[0].revents)
        return 0;
    return fp_fail(err, FP_CONFLICT,
                   "the shell is busy with an earlier call; try again, or use run");
}

fp_turn *fp_turn_await(const fp_id *sandbox, int connection, gint64 deadline, fp_error *err)
{
    g_autoptr(fp_turn) turn = join(sandbox);
    if (!turn) {
        fp_error_set_errno(err, "create an eventfd");
        return NULL;
    }
    bool is_first = turn->bell < 0 || wait_in_line(turn, connection, deadline, err) == 0;
    return is_first ? g_steal_pointer(&turn) : NULL;
}

void fp_turn_end(fp_turn *turn)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_remove(&turns, turn);
    const fp_turn *next = first_for(&turn->sandbox);
    if (next && next->bell >= 0)
        eventfd_write(next->bell, 1);
    fp_close(&turn->bell);
    g_free(turn->job);
    g_free(turn);
}
