#include "live/usage/gauge.h"

#include "live/away.h"
#include "live/mounted.h"

enum {
    WINDOW_US = 250 * 1000
};

static GMutex lock;
static GList *runs;

void fp_gauge_show_run(fp_live *live)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    runs = g_list_prepend(runs, live);
}

void fp_gauge_hide_run(fp_live *live)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    runs = g_list_remove(runs, live);
}

static fp_sample sample_native(fp_live *live)
{
    fp_meter *meter = fp_watchdog_meter(live->watchdog);
    fp_census census = fp_meter_take_census(meter);
    fp_sample now = { g_get_monotonic_time(), census.cpu_time_s, { .pids = census.pids } };
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    fp_meter_follow_disk(meter);
    now.used.memory = fp_meter_reading(meter)->memory;
    now.used.disk = fp_watchdog_disk(live->watchdog);
    now.unrecorded_disk = fp_watchdog_unrecorded_disk(live->watchdog);
    return now;
}

static fp_sample sample_away(fp_live *live)
{
    fp_far_sample far = { 0 };
    if (fp_away_sample(live, 0, &far))
        fp_site_measure(live->away->site, &far);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&live->lock);
    return (fp_sample){ g_get_monotonic_time(),
                        (double)far.cpu_us / G_USEC_PER_SEC,
                        { 0, far.memory, far.pids, live->away->recorded_disk + far.unscanned_disk },
                        far.unscanned_disk };
}

bool fp_gauge_sample(fp_live *live, fp_sample *sample)
{
    if (fp_live_is_quiet(live))
        return false;
    fp_sample now = live->away ? sample_away(live) : sample_native(live);
    if (sample->at && now.at > sample->at)
        now.used.cpus = MAX(now.cpu_time_s - sample->cpu_time_s, 0) * G_USEC_PER_SEC /
                        (double)(now.at - sample->at);
    *sample = now;
    return true;
}

static GPtrArray *all_mounted(void)
{
    GPtrArray *all = fp_mounted_all();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *link = runs; link; link = link->next)
        g_ptr_array_add(all, fp_live_ref(link->data));
    return all;
}

/* Keeps no sandbox referenced, which would put off its teardown. */
static GHashTable *sample_each(const fp_id *only, const char *tenant, GHashTable *earlier)
{
    GHashTable *samples = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) all = all_mounted();
    for (guint i = 0; i < all->len; i++) {
        fp_live *live = all->pdata[i];
        const char *id = live->sandbox.text;
        const fp_sample *before = earlier ? g_hash_table_lookup(earlier, id) : NULL;
        fp_sample sample = before ? *before : (fp_sample){ 0 };
        if ((!tenant || g_strcmp0(tenant, live->settings->owner.tenant) == 0) &&
            (!only || g_str_equal(only->text, id)) && fp_gauge_sample(live, &sample))
            g_hash_table_insert(samples, g_strdup(id), g_memdup2(&sample, sizeof sample));
    }
    return samples;
}

static GHashTable *sample_twice(const fp_id *only, const char *tenant)
{
    g_autoptr(GHashTable) first = sample_each(only, tenant, NULL);
    if (g_hash_table_size(first) == 0)
        return g_steal_pointer(&first);
    g_usleep(WINDOW_US);
    return sample_each(only, tenant, first);
}

GHashTable *fp_gauge_sample_all(const fp_id *only)
{
    return sample_twice(only, NULL);
}

GHashTable *fp_gauge_sample_tenant(const char *tenant)
{
    return sample_twice(NULL, tenant);
}
