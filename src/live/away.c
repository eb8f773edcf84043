#include "live/away.h"

#include <fcntl.h>

#include "base/fd.h"
#include "live/visit.h"

enum {
    SHORTEST_INTERVAL_US = 100 * 1000,
};

int fp_away_start(fp_live *live, const fp_sandbox *held, fp_error *err)
{
    fp_stack files = { .layers = (const fp_id *)live->layers->data,
                       .layer_count = live->layers->len };
    fp_site *site = fp_site_open(held->settings, &files, err);
    if (!site)
        return -1;
    double slowest_us = fp_site_provider(site)->slowest_answer_s * G_USEC_PER_SEC;
    struct fp_away away = { site, MAX((gint64)slowest_us, SHORTEST_INTERVAL_US),
                            .last_used = g_get_monotonic_time(),
                            .recorded_disk = fp_sandbox_disk(held) };
    live->away = g_memdup2(&away, sizeof away);
    live->instance = fp_instance_adopt(fp_site_take_init(site));
    /* A terminal here stands in for the one there. */
    live->instance->handles[FP_READY_PTS] = open("/dev", O_PATH | O_CLOEXEC);
    return 0;
}

void fp_away_stop(fp_live *live)
{
    g_autofree struct fp_away *away = g_steal_pointer(&live->away);
    fp_site_close(away->site);
    fp_close(&live->instance->socket);
    g_clear_pointer(&live->instance, fp_instance_free);
}

static bool has_writing_visit(const fp_live *live)
{
    for (const GList *link = live->visits; link; link = link->next)
        if (((const fp_visit *)link->data)->tool)
            return true;
    return false;
}

bool fp_away_may_have_written(fp_live *live)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    const struct fp_away *away = live->away;
    bool may_be_unseen = live->killed && !fp_site_loss(away->site);
    return !away->loss_reported &&
           (away->may_have_written || live->one_shot || may_be_unseen || has_writing_visit(live));
}

int fp_away_take(fp_live *live, const fp_id *layer, fp_error *err)
{
    struct fp_away *away = live->away;
    g_autofree char *left_out = NULL;
    g_mutex_lock(&live->lock);
    away->may_have_written = away->was_active = !live->killed && fp_live_is_active(live);
    int64_t room = MAX(live->settings->limits.disk - away->recorded_disk, 0);
    g_mutex_unlock(&live->lock);
    int taken = fp_site_take(away->site, layer, room, &left_out, err);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    away->may_have_written |= taken != 0;
    away->loss_reported = taken < 0 && fp_site_loss(away->site);
    if (left_out && !live->warnings[0])
        live->warnings[0] = g_strdup_printf(
            "%.300s cannot be read or lies too deep, so no step holds it", left_out);
    return taken;
}

void fp_away_confirm(fp_live *live, int64_t bytes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    fp_site_confirm(live->away->site);
    live->away->may_have_written = live->away->was_active;
    live->away->recorded_disk += bytes;
    live->away->sample.unscanned_disk = 0;
}

bool fp_away_sample(fp_live *live, unsigned keeper, fp_far_sample *sample)
{
    fp_error ignored;
    fp_far_question question = { live->settings->limits.memory, keeper, .with_disk = !keeper };
    return fp_site_sample(live->away->site, question, sample, &ignored) == 0;
}

int64_t fp_away_disk(const fp_live *live)
{
    return live->away->recorded_disk + live->away->sample.unscanned_disk;
}

static bool exceeds(const fp_live *live, fp_limit which, int64_t used, int64_t limit)
{
    bool is_polled = !(fp_site_provider(live->away->site)->kernel_limits & FP_LIMIT_BIT(which));
    return is_polled && limit > 0 && used > limit;
}

static bool take_turn_to_look(fp_live *live, gint64 *due)
{
    struct fp_away *away = live->away;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    gint64 now = g_get_monotonic_time();
    bool is_due = !live->killed && now >= away->next_look;
    if (is_due)
        away->next_look = now + away->interval_us;
    *due = live->killed ? G_MAXINT64 : away->next_look;
    return is_due && (live->visits || fp_live_is_active(live));
}

fp_limit fp_away_look(fp_live *live, gint64 *due)
{
    const fp_limits *limits = &live->settings->limits;
    fp_far_sample sample;
    if (!take_turn_to_look(live, due) || !fp_away_sample(live, 0, &sample))
        return FP_LIMIT_NONE;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    struct fp_away *away = live->away;
    *due = away->next_look = g_get_monotonic_time() + away->interval_us;
    away->sample.unscanned_disk = sample.unscanned_disk;
    if (exceeds(live, FP_LIMIT_MEMORY, sample.memory, limits->memory))
        return FP_LIMIT_MEMORY;
    if (exceeds(live, FP_LIMIT_PIDS, sample.pids, limits->pids))
        return FP_LIMIT_PIDS;
    return sample.unscanned_disk > 0 &&
                   exceeds(live, FP_LIMIT_DISK, fp_away_disk(live), limits->disk)
               ? FP_LIMIT_DISK
               : FP_LIMIT_NONE;
}

fp_limit fp_away_blame(fp_live *live)
{
    fp_far_sample now, *known = &live->away->sample;
    if (!fp_site_provider(live->away->site)->kernel_limits || !fp_away_sample(live, 1, &now))
        return FP_LIMIT_NONE;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    fp_limit limit = now.oom_kills > known->oom_kills         ? FP_LIMIT_MEMORY
                     : now.refused_pids > known->refused_pids ? FP_LIMIT_PIDS
                                                              : FP_LIMIT_NONE;
    known->oom_kills = now.oom_kills;
    known->refused_pids = now.refused_pids;
    return limit;
}
