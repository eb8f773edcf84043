#include "assets/cache.h"

#include "assets/cache_index.h"
#include "base/files.h"
#include "base/state.h"
#include "base/units.h"
#include "limits/tree_walk.h"
#include "quota/quota.h"
#include "store/barrier.h"

enum {
    LOOK_UP_EVERY_US = 50000,
    MOST_SYNCED_SINGLY = 64,
};

typedef struct {
    fp_id key;
    bool is_over;
    int status;
    fp_error failure;
} build;

/* A look-up must not fall between an eviction's choice and its removal. */
static GMutex lock;
static GCond build_ended;
static GList *builds;

bool fp_cache_has(const fp_id *key)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return fp_cache_touch(key);
}

static void remove_from_scratch(void *name)
{
    fp_remove_tree(fp_state.scratch_fd, ((fp_id *)name)->text);
}

/* Freeing it removes the folders, which is slow: declare it before taking the lock. */
static GArray *new_trash(void)
{
    GArray *trash = g_array_new(FALSE, FALSE, sizeof(fp_id));
    g_array_set_clear_func(trash, remove_from_scratch);
    return trash;
}

static bool belongs_to(const fp_cache_row *row, const char *tenant)
{
    return !tenant || g_strcmp0(row->tenant, tenant) == 0;
}

/* Evicts idle ones until `wanted` bytes are free. Returns how many are, or -1. */
static int64_t free_up(const char *tenant, int64_t wanted, bool also_in_use, GArray *trash,
                       fp_error *err)
{
    g_autoptr(GArray) rows = fp_cache_rows(err);
    int64_t freed = 0;
    for (guint i = 0; rows && i < rows->len && freed < wanted; i++) {
        const fp_cache_row *row = &g_array_index(rows, fp_cache_row, i);
        if ((row->in_use && !also_in_use) || !belongs_to(row, tenant))
            continue;
        if (fp_cache_evict(&row->key, trash, err) < 0)
            return -1;
        freed += row->bytes;
    }
    return rows ? freed : -1;
}

static int make_room_for_tenant(const char *tenant, int64_t bytes, GArray *trash, fp_error *err)
{
    if (!tenant || fp_quota_check_growth(tenant, bytes, err) == 0)
        return 0;
    return err->code != FP_OVER_QUOTA || free_up(tenant, INT64_MAX, false, trash, err) < 0
               ? -1
               : fp_quota_check_growth(tenant, bytes, err);
}

static int make_room(const fp_cache_order *order, int64_t bytes, GArray *trash, fp_error *err)
{
    g_autoptr(GArray) rows =
        make_room_for_tenant(order->tenant, bytes, trash, err) < 0 ? NULL : fp_cache_rows(err);
    if (!rows)
        return -1;
    int64_t all = bytes, needed = bytes;
    for (guint i = 0; i < rows->len; i++) {
        const fp_cache_row *row = &g_array_index(rows, fp_cache_row, i);
        all += row->bytes;
        needed += row->in_use ? row->bytes : 0;
    }
    if (needed > order->capacity)
        return fp_fail(err, FP_FULL,
                       "%s does not fit in the cache beside what is in use; remove sandboxes and "
                       "snapshots, or raise `forkpen env set --cache-size`",
                       fp_format_size(bytes).text);
    return free_up(NULL, all - order->capacity, false, trash, err) < 0 ? -1 : 0;
}

static void add_to_barrier(fp_barrier *set, int dir, const char *name)
{
    g_autoptr(DIR) listing = fp_open_listing(dir, name);
    fp_barrier_add(set, listing ? dirfd(listing) : -1);
    for (const struct dirent *entry;
         listing && !set->too_many && (entry = fp_next_entry(listing));) {
        if (entry->d_type == DT_DIR) {
            add_to_barrier(set, dirfd(listing), entry->d_name);
        } else if (entry->d_type == DT_REG) {
            fp_autoclose int file = fp_open_regular(dirfd(listing), entry->d_name);
            fp_barrier_add(set, file);
        }
    }
}

/* Returns its size once it is safely on disk, or -1. */
static int64_t fill(const fp_cache_order *order, const fp_id *name, fp_error *err)
{
    fp_autoclose int dir =
        mkdirat(fp_state.scratch_fd, name->text, 0755) < 0
            ? -1
            : fp_open_beneath(fp_state.scratch_fd, name->text, O_RDONLY | O_DIRECTORY, 0);
    if (dir < 0)
        return fp_fail_errno(err, "write to %s", fp_state.path);
    if (order->fill(order->context, dir, err) < 0)
        return -1;
    g_auto(fp_barrier) written = { .most = MOST_SYNCED_SINGLY };
    add_to_barrier(&written, dir, "");
    if (fchmod(dir, 0755) < 0 || fp_barrier_wait(&written, &dir, 1) < 0)
        return fp_fail_errno(err, "sync %s", fp_state.path);
    g_autoptr(fp_tree_walk) walk = fp_tree_walk_new(dir);
    fp_tree_walk_advance(walk, G_MAXINT64);
    return MAX(fp_tree_walk_bytes(walk), FP_ENTRY_BYTES);
}

static int build_and_admit(const fp_cache_order *order, fp_error *err)
{
    g_autoptr(GArray) trash = new_trash();
    fp_id name = fp_id_new();
    g_array_append_val(trash, name);
    int64_t bytes = fill(order, &name, err);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return bytes < 0 || make_room(order, bytes, trash, err) < 0
               ? -1
               : fp_cache_admit(order, &name, bytes, err);
}

static int lead(const fp_cache_order *order, build *mine, fp_error *err)
{
    int status = build_and_admit(order, err);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    mine->is_over = true;
    mine->status = status;
    if (status < 0)
        mine->failure = *err;
    builds = g_list_remove(builds, mine);
    g_cond_broadcast(&build_ended);
    return status;
}

static bool await_end(const build *other)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!other->is_over)
        g_cond_wait_until(&build_ended, &lock, g_get_monotonic_time() + LOOK_UP_EVERY_US);
    return other->is_over;
}

/* Returns 1 if the other was called off, which is no reason for this one to fail. */
static int follow(const build *other, const fp_onlooker *onlooker, fp_error *err)
{
    if (onlooker)
        onlooker->hear(onlooker->context, "waiting for the same install, which is under way");
    while (!await_end(other))
        if (onlooker && onlooker->is_cancelled(onlooker->context))
            return fp_fail(err, FP_INTERRUPTED, "the wait for the install was called off");
    if (other->status == 0)
        return 0;
    *err = other->failure;
    return err->code == FP_INTERRUPTED ? 1 : -1;
}

/* A reference to the build of this key, or NULL if the folder is there. */
static build *join(const fp_id *key, bool *leads)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (GList *link = builds; link; link = link->next)
        if (g_str_equal(((build *)link->data)->key.text, key->text))
            return g_atomic_rc_box_acquire(link->data);
    if (fp_cache_touch(key))
        return NULL;
    build *begun = g_atomic_rc_box_new0(build);
    begun->key = *key;
    builds = g_list_prepend(builds, begun);
    *leads = true;
    return begun;
}

int fp_cache_ensure(const fp_cache_order *order, fp_error *err)
{
    int status = 1;
    while (status > 0) {
        bool leads = false;
        build *joined = join(&order->key, &leads);
        if (!joined)
            return 0;
        status = leads ? lead(order, joined, err) : follow(joined, order->onlooker, err);
        g_atomic_rc_box_release(joined);
    }
    return status;
}

static json_t *describe(const fp_cache_row *row)
{
    return json_pack("{ss ss* so sI so sb}", "key", row->key.text, "tenant", row->tenant, "label",
                     fp_json_bytes(row->label), "bytes", (json_int_t)row->bytes, "used",
                     fp_json_time(row->used_us), "in_use", row->in_use);
}

json_t *fp_cache_list(const char *tenant, fp_error *err)
{
    g_autoptr(GArray) rows = fp_cache_rows(err);
    json_t *list = rows ? json_array() : NULL;
    for (guint i = rows ? rows->len : 0; i-- > 0;)
        if (belongs_to(&g_array_index(rows, fp_cache_row, i), tenant))
            json_array_append_new(list, describe(&g_array_index(rows, fp_cache_row, i)));
    return list;
}

static int64_t empty(const char *tenant, bool also_in_use, fp_error *err)
{
    g_autoptr(GArray) trash = new_trash();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    return free_up(tenant, INT64_MAX, also_in_use, trash, err);
}

int64_t fp_cache_prune(const char *tenant, fp_error *err)
{
    return empty(tenant, false, err);
}

int fp_cache_forget_tenant(const char *tenant, fp_error *err)
{
    return empty(tenant, true, err) < 0 ? -1 : 0;
}
