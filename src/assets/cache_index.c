#include "assets/cache_index.h"

#include "base/files.h"
#include "base/state.h"
#include "history/query.h"

enum {
    FRESH_US = 60 * G_USEC_PER_SEC /* spares most starts a write */
};

/* Nothing else is locked under this, as settings may be freed anywhere. */
static GMutex pins_lock;
static GQueue pinned; /* of fp_id */

static void unpin(void *link)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pins_lock);
    g_free(((GList *)link)->data);
    g_queue_delete_link(&pinned, link);
}

void fp_cache_pin(GPtrArray **pins, const fp_id *key)
{
    if (!*pins)
        *pins = g_ptr_array_new_with_free_func(unpin);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pins_lock);
    g_queue_push_head(&pinned, g_memdup2(key, sizeof *key));
    g_ptr_array_add(*pins, pinned.head);
}

/* Call this before reading the records: a sandbox is saved before its pins go. */
static char *list_pins(void)
{
    g_autoptr(json_t) keys = json_array();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&pins_lock);
    for (const GList *link = pinned.head; link; link = link->next)
        json_array_append_new(keys, json_string(((fp_id *)link->data)->text));
    return fp_json_text(keys, JSON_COMPACT);
}

static void clear_row(void *data)
{
    fp_cache_row *row = data;
    g_free(row->tenant);
    g_free(row->label);
}

GArray *fp_cache_rows(fp_error *err)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(fp_cache_row));
    g_array_set_clear_func(rows, clear_row);
    g_autofree char *pins = list_pins();
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "WITH users(settings) AS (SELECT settings FROM sandboxes WHERE state NOT IN ('failed', "
        "'cancelled') UNION ALL SELECT settings FROM snapshots) "
        "SELECT cache.key, nullif(tenant, ''), label, bytes, used_us, cache.key IN (SELECT value "
        "FROM json_each(?) UNION SELECT substr(value, 1, 32) FROM users, json_each(iif(json_valid("
        "settings), settings, '{}'), '$.mounts')) FROM cache ORDER BY used_us",
        "t", pins);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        fp_cache_row row = { fp_query_id(query, 0),
                             g_strdup(fp_query_text(query, 1)),
                             g_strdup(fp_query_text(query, 2)),
                             sqlite3_column_int64(query, 3),
                             sqlite3_column_int64(query, 4),
                             sqlite3_column_int(query, 5) };
        g_array_append_val(rows, row);
    }
    return status < 0 ? NULL : g_steal_pointer(&rows);
}

typedef struct {
    char text[sizeof FP_CACHE_FOLDER + sizeof(fp_id)];
} folder_name;

static folder_name folder_of(const fp_id *key)
{
    folder_name name;
    snprintf(name.text, sizeof name.text, FP_CACHE_FOLDER "/%s", key->text);
    return name;
}

bool fp_cache_touch(const fp_id *key)
{
    fp_error ignored;
    if (faccessat(fp_state.fd, folder_of(key).text, F_OK, 0) < 0)
        return false;
    int64_t now = g_get_real_time();
    if (fp_execute(&ignored, "SELECT 1 FROM cache WHERE key = ? AND used_us < ?", "di", key,
                   now - FRESH_US) > 0)
        fp_execute(&ignored, "UPDATE cache SET used_us = ? WHERE key = ?", "id", now, key);
    return true;
}

/* The row comes before its folder and goes after it, so a crash leaves no folder uncounted. */
int fp_cache_admit(const fp_cache_order *order, const fp_id *built, int64_t bytes, fp_error *err)
{
    if (fp_execute(err, "REPLACE INTO cache VALUES (?, ifnull(?, ''), ?, ?, ?)", "dttii",
                   &order->key, order->tenant, order->label, bytes, g_get_real_time()) < 0 ||
        fp_db_sync(err) < 0)
        return -1;
    mkdirat(fp_state.fd, FP_CACHE_FOLDER, 0700);
    if (renameat(fp_state.scratch_fd, built->text, fp_state.fd, folder_of(&order->key).text) < 0)
        return fp_fail_errno(err, "add to the cache in %s", fp_state.path);
    fp_autoclose int cache = fp_open_beneath(fp_state.fd, FP_CACHE_FOLDER, O_RDONLY, 0);
    return fsync(cache) < 0 ? fp_fail_errno(err, "sync the cache in %s", fp_state.path) : 0;
}

int fp_cache_evict(const fp_id *key, GArray *trash, fp_error *err)
{
    fp_id name = fp_id_new();
    if (renameat(fp_state.fd, folder_of(key).text, fp_state.scratch_fd, name.text) < 0 &&
        errno != ENOENT)
        return fp_fail_errno(err, "remove from the cache in %s", fp_state.path);
    g_array_append_val(trash, name);
    return fp_db_run("DELETE FROM cache WHERE key = ?", key->text, err);
}
