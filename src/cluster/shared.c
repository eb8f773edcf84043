#include "cluster/shared.h"

#include "cluster/archives.h"
#include "cluster/documents.h"
#include "cluster/self.h"
#include "cluster/tables.h"
#include "tenants/erase.h"

#define KEY "shared"

enum {
    STALEST_S = 60,
    MOST_ATTEMPTS = 50,
    LONGEST_PAUSE_US = 50000,
    TENANTS_SHARE = 1 << 20,
    FULL_FOR_TENANTS = 7 << 20,
    FULL = 8 << 20,
};

static GMutex lock;
static fp_document latest;
static json_t *base; /* what this member and the cluster last agreed on */
static bool is_unsettled;
static gint checked_s; /* atomic, monotonic */

static gint now_s(void)
{
    return (gint)(g_get_monotonic_time() / G_USEC_PER_SEC);
}

/* What is slow, or waits for calls, and so is done without the lock. */
typedef struct {
    GStrv tenants;       /* to erase; if there are any, nothing else was done */
    GPtrArray *archives; /* of the snapshots that this member has just taken off the index */
} aftermath;

static void note_dropped_archives(json_t *before, json_t *after, GPtrArray *archives)
{
    const char *archive;
    json_t *row;
    json_object_foreach (json_object_get(before, "saved_snapshots"), archive, row)
        if (!json_object_get(json_object_get(after, "saved_snapshots"), archive))
            g_ptr_array_add(archives, g_strdup(archive));
}

static int reconcile(aftermath *left, fp_error *err)
{
    g_autoptr(json_t) ours = fp_tables_copy(err);
    g_autoptr(json_t) theirs = json_incref(latest.value ? latest.value : base);
    if (!ours)
        return -1;
    left->tenants = fp_tables_removed_tenants(base, ours, theirs);
    if (*left->tenants)
        return 0;
    g_autoptr(json_t) merged = fp_tables_merge(base, ours, theirs);
    if (!json_equal(merged, latest.value) && fp_document_write(KEY, &latest, merged, err) < 0)
        return -1;
    note_dropped_archives(theirs, merged, left->archives);
    if (fp_tables_move(ours, merged, err) < 0)
        return -1;
    json_decref(base);
    base = g_steal_pointer(&merged);
    is_unsettled = false;
    return 0;
}

static int try_locked(bool has_changes, aftermath *left, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    is_unsettled |= has_changes;
    int has_news = fp_document_read(KEY, &latest, err);
    is_unsettled |= has_news > 0;
    if (has_news < 0 || (is_unsettled && reconcile(left, err) < 0))
        return -1;
    if (!is_unsettled)
        g_atomic_int_set(&checked_s, now_s());
    return !is_unsettled;
}

/* Returns 1 if it is done, 0 if it should be tried again, or -1. */
static int try_once(bool has_changes, fp_error *err)
{
    g_autoptr(GPtrArray) archives = g_ptr_array_new_with_free_func(g_free);
    aftermath left = { .archives = archives };
    int is_done = try_locked(has_changes, &left, err);
    g_auto(GStrv) tenants = left.tenants;
    if (is_done < 0)
        return err->code == FP_CONFLICT ? 0 : -1;
    for (char **name = tenants; name && *name; name++)
        if (fp_tenant_erase(*name, err) < 0 && err->code != FP_NOT_FOUND)
            return -1;
    for (guint i = 0; i < archives->len; i++)
        if (fp_archive_delete(archives->pdata[i], err) < 0)
            return -1;
    return is_done;
}

static int synchronize(bool has_changes, fp_error *err)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        int is_done = try_once(has_changes, err);
        if (is_done)
            return MIN(is_done, 0);
        g_usleep((gulong)g_random_int_range(0, LONGEST_PAUSE_US));
    }
    return fp_fail(err, FP_UNAVAILABLE, "too many members write to %s at once; try again",
                   fp_self.bucket->name);
}

int fp_shared_open(fp_error *err)
{
    return fp_tables_create(err) < 0 || !(base = fp_tables_copy(err)) ? -1 : synchronize(true, err);
}

int fp_shared_pull(fp_error *err)
{
    return synchronize(false, err);
}

int fp_shared_push(fp_error *err)
{
    return synchronize(true, err);
}

int fp_shared_require_room(const char *tenant, size_t bytes, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    bool is_over_share = tenant && fp_tables_weigh(base, tenant) + bytes > TENANTS_SHARE;
    if (!is_over_share && fp_tables_weigh(base, NULL) + bytes <= (tenant ? FULL_FOR_TENANTS : FULL))
        return 0;
    return fp_fail(
        err, FP_TOO_LARGE,
        "%s no room for more tokens, snapshots, secrets, providers or tools; remove some",
        is_over_share ? "the tenant has" : "the cluster has");
}

int fp_shared_require_recent(fp_error *err)
{
    return now_s() - g_atomic_int_get(&checked_s) <= STALEST_S
               ? 0
               : fp_fail(err, FP_UNAVAILABLE,
                         "%s has not reached %s for a minute, so it cannot check tokens",
                         fp_self.name, fp_self.bucket->name);
}
