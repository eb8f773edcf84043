#include "live/claim.h"

#include "base/units.h"
#include "live/mounted.h"
#include "quota/quota.h"

enum {
    MOST_IN_ALL = 1024 /* of all tenants together */
};

struct fp_claim {
    fp_id sandbox;
    fp_settings *settings;
};

static GMutex lock;
static GQueue claims;

typedef struct {
    const char *tenant;
    GHashTable *sandboxes; /* that are counted already */
    fp_claimed sum;
} tally;

static bool count_memory(tally *so_far, const fp_id *sandbox, const fp_settings *settings)
{
    if (g_strcmp0(settings->owner.tenant, so_far->tenant) != 0)
        return false;
    if (g_hash_table_add(so_far->sandboxes, g_strdup(sandbox->text)))
        so_far->sum.memory += settings->limits.memory;
    return true;
}

/* With the lock. What commands have left running in `mounted` has no claim, and counts too. */
static fp_claimed add_up(const char *tenant, const GPtrArray *mounted)
{
    g_autoptr(GHashTable) counted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tally so_far = { tenant, counted };
    for (const GList *link = claims.head; link; link = link->next) {
        const fp_claim *claim = link->data;
        so_far.sum.running += count_memory(&so_far, &claim->sandbox, claim->settings);
    }
    for (guint i = 0; i < mounted->len; i++) {
        fp_live *live = mounted->pdata[i];
        if (g_strcmp0(live->settings->owner.tenant, tenant) == 0 && !fp_live_is_quiet(live))
            count_memory(&so_far, &live->sandbox, live->settings);
    }
    return so_far.sum;
}

fp_claimed fp_claims_of(const char *tenant)
{
    g_autoptr(GPtrArray) mounted = fp_mounted_all();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return add_up(tenant, mounted);
}

static int check_room(const fp_quotas *most, fp_claimed wanted, fp_error *err)
{
    if (most->running && wanted.running > most->running)
        return fp_fail(err, FP_OVER_QUOTA,
                       "the tenant may run %" G_GINT64_FORMAT
                       " commands at once; wait for one to end",
                       most->running);
    if (most->memory && wanted.memory > most->memory)
        return fp_fail(err, FP_OVER_QUOTA,
                       "the memory limits of the tenant's running sandboxes may add up to %s; stop "
                       "one, or make them with less `memory`",
                       fp_format_size(most->memory).text);
    return claims.length <= MOST_IN_ALL
               ? 0
               : fp_fail(err, FP_FULL, "the machine runs all the commands that it can; try again");
}

int fp_claim_take(const fp_sandbox *sandbox, fp_claim **claim, fp_error *err)
{
    const char *name = sandbox->settings->owner.tenant;
    if (!name)
        return 0;
    g_auto(fp_tenant) tenant = { 0 };
    if (fp_tenant_find(name, &tenant, err) < 0)
        return -1;
    g_autoptr(GPtrArray) mounted = fp_mounted_all();
    g_autofree fp_claim *wanted =
        g_memdup2(&(fp_claim){ sandbox->id, sandbox->settings }, sizeof *wanted);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_push_head(&claims, wanted);
    if (check_room(&tenant.quotas, add_up(name, mounted), err) < 0) {
        g_queue_pop_head(&claims);
        return -1;
    }
    fp_settings_ref(wanted->settings);
    *claim = g_steal_pointer(&wanted);
    return 0;
}

void fp_claim_release(fp_claim *claim)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_queue_remove(&claims, claim);
    fp_settings_unref(claim->settings);
    g_free(claim);
}
