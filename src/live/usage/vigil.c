#include "live/usage/vigil.h"

#include "base/threads.h"
#include "limits/pace.h"
#include "live/lifecycle.h"
#include "live/mounted.h"
#include "live/usage/breaches.h"
#include "live/usage/gauge.h"

struct fp_vigil {
    GMutex lock;
    gint64 due;
    fp_sample sample;
    fp_excursion excursions[FP_RESOURCE_COUNT];
};

fp_vigil *fp_vigil_new(const fp_soft_limits *soft)
{
    return soft->action ? g_new0(fp_vigil, 1) : NULL;
}

void fp_vigil_free(fp_vigil *vigil)
{
    g_free(vigil);
}

static const char *reason_for(fp_limit resource)
{
    static const char *const reasons[] = {
        [FP_LIMIT_CPUS] = "the sandbox went over its soft limit on CPUs",
        [FP_LIMIT_MEMORY] = "the sandbox went over its soft limit on memory",
        [FP_LIMIT_PIDS] = "the sandbox went over its soft limit on processes",
        [FP_LIMIT_DISK] = "the sandbox went over its soft limit on disk",
    };
    return reasons[resource];
}

static void warn(fp_live *live, size_t index, double used)
{
    fp_limit resource = fp_resources[index];
    g_autofree char *amount = fp_amount_describe(resource, used);
    g_autofree char *limit =
        fp_amount_describe(resource, fp_amount_of(&live->settings->soft.amounts, resource));
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    g_free(live->warnings[index]);
    live->warnings[index] =
        g_strdup_printf("warning: %s (%s, against %s)", reason_for(resource), amount, limit);
}

static void stop(void *context)
{
    fp_error ignored;
    g_autofree fp_id *id = context;
    g_autoptr(fp_sandbox) held = fp_sandbox_hold(id->text, &ignored);
    fp_live *live = held ? fp_mounted_find(held) : NULL;
    /* A command that has started since is not to blame. */
    if (held && (!live || fp_live_is_quiet(live)))
        fp_sandbox_stop(held, &ignored);
}

/* On a thread of its own, as whoever watches may be in the middle of a command. */
static void stop_soon(const fp_id *sandbox)
{
    fp_error ignored;
    fp_id *id = g_memdup2(sandbox, sizeof *sandbox);
    if (fp_thread_start(stop, id, &ignored) < 0)
        g_free(id);
}

static void act(fp_live *live, size_t index, const fp_breach *breach)
{
    const char *action = live->settings->soft.action;
    fp_breach_note_action(&live->sandbox, breach);
    if (g_str_equal(action, "warn"))
        warn(live, index, breach->used);
    else if (!g_str_equal(action, "log"))
        fp_live_kill(live, reason_for(breach->limit));
    if (g_str_equal(action, "stop") && !live->one_shot)
        stop_soon(&live->sandbox);
}

static bool is_over(fp_live *live, const fp_breach *breach)
{
    const fp_amounts *limits = &live->settings->soft.amounts;
    double limit = fp_amount_of(limits, breach->limit);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    return breach->limit == FP_LIMIT_DISK && !live->away
               ? fp_watchdog_disk_exceeds(live->watchdog, limits->disk)
               : limit > 0 && breach->used > limit;
}

static void judge(fp_live *live, size_t index)
{
    const fp_sample *sample = &live->vigil->sample;
    fp_excursion *excursion = &live->vigil->excursions[index];
    fp_breach breach = { fp_resources[index], true,
                         fp_amount_of(&sample->used, fp_resources[index]) };
    if (fp_excursion_note(excursion, is_over(live, &breach), sample->at)) {
        int64_t in_all_mounts = fp_breach_note(&live->sandbox, &breach);
        excursion->violations = MAX(excursion->violations, in_all_mounts);
    }
    if (fp_excursion_calls_for_action(excursion, &live->settings->soft, sample->at))
        act(live, index, &breach);
}

void fp_vigil_rest(fp_vigil *vigil)
{
    if (!vigil)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&vigil->lock);
    vigil->due = 0;
    vigil->sample = (fp_sample){ 0 };
    for (size_t i = 0; i < FP_RESOURCE_COUNT; i++)
        vigil->excursions[i].over = false;
}

gint64 fp_vigil_keep(fp_live *live)
{
    fp_vigil *vigil = live->vigil;
    if (!vigil)
        return G_MAXINT64;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&vigil->lock);
    gint64 start = g_get_monotonic_time();
    if (start < vigil->due)
        return vigil->due;
    if (fp_gauge_sample(live, &vigil->sample))
        for (size_t i = 0; i < FP_RESOURCE_COUNT; i++)
            judge(live, i);
    return vigil->due = fp_next_look(start, FP_LONGEST_WAIT_US);
}
