#include "cluster/membership.h"

#include "approvals/approvals.h"
#include "base/later.h"
#include "cluster/moves.h"
#include "cluster/peers.h"
#include "cluster/publish.h"
#include "cluster/router.h"
#include "cluster/shared.h"
#include "cluster/snapshots.h"
#include "history/query.h"
#include "quota/quota.h"
#include "sandbox/arrival.h"
#include "storage/s3.h"
#include "tasks/claims.h"

/* Each has a thread, so that a slow one does not hold up a revocation. */
typedef struct {
    void (*work)(void);
    int period_s;
    GThread *thread;
} chore;

static GMutex lock;
static GCond left;
static bool is_leaving;

static void pull(void)
{
    fp_error ignored;
    fp_shared_pull(&ignored);
}

static bool has_left(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return is_leaving;
}

static void adopt(void)
{
    fp_moves_adopt_parked(has_left);
}

static chore chores[] = { { pull, 1 }, { fp_publish_the_rest, 1 }, { adopt, 5 } };

static bool rest(int seconds)
{
    gint64 deadline = g_get_monotonic_time() + (gint64)seconds * G_USEC_PER_SEC;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    while (!is_leaving && g_cond_wait_until(&left, &lock, deadline))
        continue;
    return !is_leaving;
}

static void *repeat(void *context)
{
    const chore *self = context;
    do {
        self->work();
        fp_later_run();
    } while (rest(self->period_s));
    return NULL;
}

int fp_cluster_prepare(const fp_member_request *request, fp_error *err)
{
    if (fp_self.name)
        return fp_fail(err, FP_CONFLICT,
                       "this server has been in a cluster; run `forkpen server stop` first");
    /* Reading comes first: some servers make a bucket that is written to, even a misspelt one. */
    return fp_self_establish(request, err) < 0 || fp_shared_open(err) < 0 ||
                   fp_s3_check_conditions(fp_self.bucket, err) < 0
               ? -1
               : fp_publish_begin(err);
}

int fp_cluster_join(const char *address, fp_error *err)
{
    if (fp_execute(err, "INSERT OR REPLACE INTO members VALUES (?, ?, ?)", "tdt", fp_self.name,
                   &fp_self.life, address) < 0 ||
        fp_shared_push(err) < 0)
        return -1;
    fp_names_invent_rare();
    fp_quota_count_elsewhere(fp_snapshots_weigh);
    fp_router_set(&fp_cluster_router);
    fp_peers_announce();
    for (size_t i = 0; i < G_N_ELEMENTS(chores); i++)
        chores[i].thread = g_thread_new("cluster", repeat, &chores[i]);
    return 0;
}

int fp_cluster_leave(unsigned *saved, fp_error *err)
{
    g_mutex_lock(&lock);
    is_leaving = true;
    g_cond_broadcast(&left);
    g_mutex_unlock(&lock);
    for (size_t i = 0; i < G_N_ELEMENTS(chores); i++)
        g_thread_join(chores[i].thread);
    fp_approvals_close();
    fp_tasks_suspend();
    fp_sandboxes_close();
    int status = fp_moves_park_all(saved, err);
    fp_router_set(NULL);
    if (status < 0 ||
        fp_execute(err, "DELETE FROM members WHERE life = ?", "d", &fp_self.life) < 0 ||
        fp_shared_push(err) < 0)
        return -1;
    fp_peers_announce();
    return 0;
}
