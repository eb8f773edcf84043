#include "rollout/stages.h"

#include "base/clock.h"
#include "live/branch.h"
#include "rollout/backstage.h"

enum {
    MOST_IDLE = 32
};

struct fp_stages {
    GMutex lock;
    GCond prepared;
    GQueue all; /* the latest used first */
    double fresh_s;
};

struct fp_stage {
    fp_stages *owner;
    char *key;
    fp_id sandbox; /* keeps its image and its packages from being evicted */
    fp_settings *settings;
    fp_origin origin;
    unsigned users;
    gint64 stale_at;
    bool is_done, has_failed;
    fp_error failure;
};

fp_stages *fp_stages_new(double fresh_s)
{
    fp_stages *stages = g_new0(fp_stages, 1);
    stages->fresh_s = fresh_s;
    return stages;
}

double fp_stages_fresh_s(const fp_stages *stages)
{
    return stages->fresh_s;
}

static void discard(void *data)
{
    fp_stage *stage = data;
    fp_origin_clear(&stage->origin);
    g_clear_pointer(&stage->settings, fp_settings_unref);
    fp_backstage_remove(&stage->sandbox);
    g_free(stage->key);
    g_free(stage);
}

void fp_stages_free(fp_stages *stages)
{
    g_queue_clear_full(&stages->all, discard);
    g_free(stages);
}

static bool is_stale(const fp_stage *stage)
{
    return stage->is_done && stage->owner->fresh_s > 0 &&
           (stage->has_failed || g_get_monotonic_time() >= stage->stale_at);
}

static int prepare(fp_stage *stage, fp_stage_maker *make, void *context)
{
    fp_error *err = &stage->failure;
    stage->origin.command = g_strdup("the task's files");
    return make(context, &stage->sandbox, &stage->settings, err) == 0 &&
                   (stage->origin.layers = fp_history_layers(&stage->sandbox, err))
               ? 0
               : -1;
}

static fp_stage *pull_out(fp_stages *stages, const char *key)
{
    for (GList *link = stages->all.head; link; link = link->next) {
        fp_stage *stage = link->data;
        if (g_str_equal(stage->key, key) && !is_stale(stage)) {
            g_queue_delete_link(&stages->all, link);
            return stage;
        }
    }
    return NULL;
}

fp_stage *fp_stage_take(fp_stages *stages, const char *key, fp_stage_maker *make, void *context,
                        fp_error *err)
{
    g_mutex_lock(&stages->lock);
    g_autoptr(fp_stage) stage = pull_out(stages, key);
    bool is_new = !stage;
    if (is_new) {
        stage = g_memdup2(&(fp_stage){ stages, g_strdup(key) }, sizeof *stage);
        stage->stale_at = fp_deadline(g_get_monotonic_time(), stages->fresh_s);
    }
    stage->users++;
    g_queue_push_head(&stages->all, stage);
    if (is_new) {
        g_mutex_unlock(&stages->lock);
        stage->has_failed = prepare(stage, make, context) < 0;
        g_mutex_lock(&stages->lock);
        stage->is_done = true;
        g_cond_broadcast(&stages->prepared);
    }
    while (!stage->is_done)
        g_cond_wait(&stages->prepared, &stages->lock);
    g_mutex_unlock(&stages->lock);
    if (stage->has_failed)
        *err = stage->failure;
    return stage->has_failed ? NULL : g_steal_pointer(&stage);
}

fp_settings *fp_stage_settings(const fp_stage *stage)
{
    return stage->settings;
}

int fp_stage_fork(const fp_stage *stage, const fp_sandbox_spec *spec, fp_id *child, fp_error *err)
{
    g_autoptr(fp_sandbox) fork = fp_sandbox_new_from(&stage->origin, spec, err);
    if (fork)
        *child = fork->id;
    return fork ? 0 : -1;
}

static fp_stage *leave(fp_stage *stage)
{
    fp_stages *stages = stage->owner;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&stages->lock);
    unsigned idle = 0;
    stage->users--;
    for (GList *link = stages->all.head; link; link = link->next) {
        fp_stage *other = link->data;
        if (other->users == 0 && ++idle > MOST_IDLE) {
            g_queue_delete_link(&stages->all, link);
            return other;
        }
    }
    return NULL;
}

void fp_stage_release(fp_stage *stage)
{
    fp_stage *surplus = leave(stage);
    if (surplus)
        discard(surplus);
}
