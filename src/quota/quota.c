#include "quota/quota.h"

#include <fcntl.h>
#include <math.h>
#include <sys/statvfs.h>

#include "base/state.h"
#include "base/units.h"
#include "history/query.h"
#include "limits/kernel_text.h"
#include "quota/history_size.h"

enum {
    KEPT_DISK = 128 << 20,
    KEPT_MEMORY = 64 << 20,
    /* Room that only a removal makes is not worth asking for every second. */
    REMOVAL_RETRY_S = 30,
    MEMORY_RETRY_S = 5,
};

typedef struct {
    gint64 paid_until; /* each call moves it on; it may run a second ahead of the clock */
    unsigned under_way;
} traffic;

static GMutex lock;
static GHashTable *traffic_by_tenant;
static int64_t (*bytes_elsewhere)(const char *tenant, fp_error *err); /* atomic; or NULL */

static traffic *traffic_of(const char *tenant)
{
    if (!traffic_by_tenant)
        traffic_by_tenant = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    traffic *found = g_hash_table_lookup(traffic_by_tenant, tenant);
    if (!found)
        g_hash_table_insert(traffic_by_tenant, g_strdup(tenant), found = g_new0(traffic, 1));
    return found;
}

static int pay(traffic *so_far, double rate, fp_error *err)
{
    gint64 now = g_get_monotonic_time();
    gint64 price = (gint64)(MIN(1 / rate, FP_LONGEST_DURATION_S) * G_USEC_PER_SEC);
    gint64 credit = MAX(price, G_USEC_PER_SEC);
    /* What was run up under a lower rate is forgiven. */
    gint64 paid_until = CLAMP(so_far->paid_until, now, now + credit) + price;
    if (paid_until > now + credit) {
        so_far->paid_until = paid_until - price;
        double early_s = ceil((double)(paid_until - now - credit) / G_USEC_PER_SEC);
        return fp_fail_for_now(err, (int)MIN(early_s, INT_MAX), FP_OVER_QUOTA,
                               "the tenant may make %.15g calls a second; slow down", rate);
    }
    so_far->paid_until = paid_until;
    return 0;
}

int fp_quota_begin_call(const char *name, fp_tenant *tenant, fp_error *err)
{
    /* Locked first, so that a removal either sees this call or is seen by it. */
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (fp_tenant_find(name, tenant, err) < 0)
        return -1;
    traffic *so_far = traffic_of(name);
    if (tenant->quotas.calls_per_s > 0 && pay(so_far, tenant->quotas.calls_per_s, err) < 0)
        return -1;
    so_far->under_way++;
    return 0;
}

void fp_quota_end_call(const char *tenant)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    traffic_of(tenant)->under_way--;
}

bool fp_quota_retire(const char *tenant)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    fp_history_size_forget(tenant);
    return traffic_of(tenant)->under_way == 0 && g_hash_table_remove(traffic_by_tenant, tenant);
}

int64_t fp_quota_sandboxes(const char *tenant, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err, "SELECT count(*) FROM sandboxes WHERE tenant = ?", "t", tenant);
    return query && fp_query_step(query, err) > 0 ? sqlite3_column_int64(query, 0) : -1;
}

int fp_quota_check_sandboxes(const char *name, int64_t unsaved, fp_error *err)
{
    g_auto(fp_tenant) tenant = { 0 };
    if (fp_tenant_find(name, &tenant, err) < 0 || fp_quota_check_machine(err) < 0)
        return -1;
    int64_t most = tenant.quotas.sandboxes, saved = most ? fp_quota_sandboxes(name, err) : 0;
    if (saved < 0 || !most || saved + unsaved < most)
        return saved < 0 ? -1 : 0;
    return fp_fail_for_now(err, saved < most ? 1 : REMOVAL_RETRY_S, FP_OVER_QUOTA,
                           "the tenant may have %" G_GINT64_FORMAT " sandboxes; remove one", most);
}

static int64_t stored_bytes(const char *tenant, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT total(bytes) FROM (SELECT bytes FROM bundles WHERE tenant = ?1 UNION "
        "ALL SELECT bytes FROM tasks WHERE tenant = ?1 UNION "
        "ALL SELECT bytes FROM sandboxes WHERE tenant = ?1 UNION "
        "ALL SELECT bytes FROM snapshots WHERE tenant = ?1 UNION "
        "ALL SELECT bytes FROM cache WHERE tenant = ?1)",
        "t", tenant);
    return query && fp_query_step(query, err) > 0 ? sqlite3_column_int64(query, 0) : -1;
}

int64_t fp_quota_disk(const char *tenant, fp_error *err)
{
    int64_t history = fp_history_size(tenant, err),
            stored = history < 0 ? -1 : stored_bytes(tenant, err);
    return stored < 0 ? -1 : history + stored;
}

void fp_quota_count_elsewhere(int64_t (*bytes_of)(const char *tenant, fp_error *err))
{
    __atomic_store_n(&bytes_elsewhere, bytes_of, __ATOMIC_RELAXED);
}

/* 1 if all of the tenant's bytes are at most so many, 0 if they are not, or -1. */
static int is_within(const char *tenant, int64_t most, fp_error *err)
{
    int64_t (*bytes_of)(const char *, fp_error *) =
        __atomic_load_n(&bytes_elsewhere, __ATOMIC_RELAXED);
    int64_t stored = stored_bytes(tenant, err),
            away = stored >= 0 && bytes_of ? bytes_of(tenant, err) : 0;
    if (stored < 0 || away < 0)
        return -1;
    int64_t left = most - stored - away, history = fp_history_size_bound(tenant);
    if (history < 0 || history > left)
        history = fp_history_size(tenant, err);
    return history < 0 ? -1 : history <= left;
}

int fp_quota_check_disk(const fp_tenant *tenant, fp_error *err)
{
    int64_t most = tenant->quotas.disk;
    int fits = most ? is_within(tenant->name, most - 1, err) : 1;
    if (fits != 0)
        return MIN(fits, 0);
    return fp_fail_for_now(err, REMOVAL_RETRY_S, FP_OVER_QUOTA,
                           "the tenant has used its %s of disk; remove sandboxes or snapshots",
                           fp_format_size(most).text);
}

int fp_quota_check_growth(const char *name, int64_t bytes, fp_error *err)
{
    g_auto(fp_tenant) tenant = { 0 };
    if (fp_tenant_find(name, &tenant, err) < 0 || fp_quota_check_machine(err) < 0)
        return -1;
    int64_t most = tenant.quotas.disk;
    int fits = most ? is_within(name, most - bytes, err) : 1;
    if (fits != 0)
        return MIN(fits, 0);
    return fp_fail_for_now(
        err, REMOVAL_RETRY_S, FP_OVER_QUOTA,
        "%s more would pass the tenant's %s of disk; remove sandboxes, snapshots or assets",
        fp_format_size(bytes).text, fp_format_size(most).text);
}

int fp_quota_check_machine(fp_error *err)
{
    struct statvfs fs;
    fp_kernel_text memory;
    if (fstatvfs(fp_state.fd, &fs) == 0 && fs.f_blocks > 0 && fs.f_bavail * fs.f_frsize < KEPT_DISK)
        return fp_fail_for_now(err, REMOVAL_RETRY_S, FP_FULL,
                               "the machine is short of disk; try again later");
    if (fp_kernel_read(AT_FDCWD, "/proc/meminfo", &memory) &&
        fp_kernel_field(memory.text, "MemAvailable:") * 1024 < KEPT_MEMORY)
        return fp_fail_for_now(err, MEMORY_RETRY_S, FP_FULL,
                               "the machine is short of memory; try again later");
    return 0;
}
