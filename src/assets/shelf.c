#include "assets/shelf.h"

#include "base/units.h"
#include "history/query.h"
#include "quota/quota.h"

enum {
    MOST_BYTES = 256 << 20, /* these two for a tenant, drafts and published copies together */
    MOST_BUNDLES = 1000,
    MOST_IN_AN_APP = 64, /* each is a mount */
};

#define AT_PLACE "tenant = ?1 AND app = ?2 AND skill = ?3 AND published = ?4"
#define PLACE(place) (place).tenant, (place).app, (place).skill, (place).published

static GMutex changing;

static int fail_absent(fp_shelf_place place, fp_error *err)
{
    return fp_fail(err, FP_NOT_FOUND, "there is no %s %s '%.80s'; %s",
                   place.published ? "published" : "stored", *place.skill ? "skill" : "app",
                   *place.skill ? place.skill : place.app,
                   place.published ? "asset_publish publishes a draft" : "asset_list lists them");
}

/* Returns whether there is one, or -1. */
static int load(fp_shelf_place place, fp_bundle *bundle, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT path, mode, data FROM bundles LEFT JOIN bundle_entries ON bundle = id "
        "WHERE " AT_PLACE,
        "tttf", PLACE(place));
    int status = -1, found = 0;
    while (query && (status = fp_query_step(query, err)) > 0) {
        const char *path = fp_query_text(query, 0), *data = sqlite3_column_blob(query, 2);
        found = 1;
        if (path && fp_bundle_put(bundle, path, (mode_t)sqlite3_column_int(query, 1),
                                  g_string_new_len(data, sqlite3_column_bytes(query, 2)), err) < 0)
            return -1;
        if (path)
            fp_bundle_find(bundle, path)->is_stored = true;
    }
    return status < 0 ? -1 : found;
}

fp_bundle *fp_shelf_load(fp_shelf_place place, fp_error *err)
{
    g_autoptr(fp_bundle) bundle = fp_bundle_new();
    int found = load(place, bundle, err);
    if (found == 0)
        fail_absent(place, err);
    return found > 0 ? g_steal_pointer(&bundle) : NULL;
}

typedef struct {
    fp_shelf_place place;
    const fp_bundle *bundle;
    fp_id digest;
} saving;

static int64_t save_summary(const saving *work, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "INSERT INTO bundles VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "digest = ?5, entries = ?6, bytes = ?7, changed_us = ?8 RETURNING id",
        "tttfdiii", PLACE(work->place), &work->digest,
        (int64_t)g_tree_nnodes(work->bundle->entries), work->bundle->bytes, g_get_real_time());
    return query && fp_query_step(query, err) > 0 ? sqlite3_column_int64(query, 0) : -1;
}

static int save_entry(int64_t id, const fp_bundle_entry *entry, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_select_rows(err, "INSERT INTO bundle_entries VALUES (?, ?, ?, ?)", "iti", id,
                       entry->path, (int64_t)entry->mode);
    if (!query)
        return -1;
    sqlite3_bind_blob(query, 4, entry->data->str, (int)entry->data->len, SQLITE_STATIC);
    return fp_query_step(query, err);
}

/* Only a draft was loaded from where it goes. */
static bool stays(const saving *work, const fp_bundle_entry *entry)
{
    return entry->is_stored && !work->place.published;
}

static int drop_others(const saving *work, int64_t id, fp_error *err)
{
    g_autoptr(json_t) paths = json_array();
    const fp_bundle_entry *entry;
    fp_bundle_foreach (work->bundle, entry)
        if (stays(work, entry))
            json_array_append_new(paths, json_string(entry->path));
    g_autofree char *kept = fp_json_text(paths, JSON_COMPACT);
    return fp_execute(err,
                      "DELETE FROM bundle_entries WHERE bundle = ? AND path NOT IN (SELECT value "
                      "FROM json_each(?))",
                      "it", id, kept);
}

typedef struct {
    int64_t bundles, bytes, in_app; /* once it is saved */
    int64_t growth;
} tally;

static int add_up(const saving *work, tally *sum, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT total(NOT here), total(bytes * NOT here), total(beside AND NOT here), total(bytes "
        "* here) FROM (SELECT bytes, " AT_PLACE " AS here, app = ?2 AND published = ?4 AS beside "
        "FROM bundles WHERE tenant = ?1)",
        "tttf", PLACE(work->place));
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    int64_t bytes = work->bundle->bytes;
    *sum = (tally){ sqlite3_column_int64(query, 0) + 1, sqlite3_column_int64(query, 1) + bytes,
                    sqlite3_column_int64(query, 2) + 1, bytes - sqlite3_column_int64(query, 3) };
    return 0;
}

static int check_room(const saving *work, fp_error *err)
{
    const char *tenant = work->place.tenant;
    tally sum;
    if (add_up(work, &sum, err) < 0)
        return -1;
    if (sum.bundles > MOST_BUNDLES || sum.bytes > MOST_BYTES ||
        (*work->place.app && sum.in_app > MOST_IN_AN_APP))
        return fp_fail(err, FP_OVER_QUOTA,
                       "there is room for %s in %d drafts and published copies, and for %d bundles "
                       "in an app; delete some",
                       fp_format_size(MOST_BYTES).text, MOST_BUNDLES, MOST_IN_AN_APP);
    return *tenant && sum.growth > 0 ? fp_quota_check_growth(tenant, sum.growth, err) : 0;
}

static int save(void *context, fp_error *err)
{
    const saving *work = context;
    int64_t id = save_summary(work, err);
    if (id < 0 || drop_others(work, id, err) < 0)
        return -1;
    const fp_bundle_entry *entry;
    fp_bundle_foreach (work->bundle, entry)
        if (!stays(work, entry) && save_entry(id, entry, err) < 0)
            return -1;
    return 0;
}

int fp_shelf_change(fp_shelf_place place, fp_shelf_edit *edit, void *context, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&changing);
    g_autoptr(fp_bundle) draft = fp_bundle_new();
    fp_shelf_place of_draft = { place.tenant, place.app, place.skill };
    int found = load(of_draft, draft, err);
    if (found == 0 && place.published)
        return fail_absent(of_draft, err);
    if (found < 0 || edit(&draft, context, err) < 0)
        return -1;
    saving work = { place, draft, fp_bundle_digest(draft) };
    return check_room(&work, err) < 0 || fp_db_transaction(save, &work, err) < 0 ? -1
                                                                                 : fp_db_sync(err);
}

int fp_shelf_remove(fp_shelf_place place, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&changing);
    int found = fp_execute(
        err, "DELETE FROM bundles WHERE tenant = ? AND app = ? AND skill = ? RETURNING 1", "ttt",
        place.tenant, place.app, place.skill);
    return found > 0 ? fp_db_sync(err) : found < 0 ? -1 : fail_absent(place, err);
}

json_t *fp_shelf_list(const char *tenant, const char *app, fp_error *err)
{
    g_autoptr(json_t) rows = json_array();
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT nullif(app, ''), nullif(skill, ''), published, digest, entries, bytes, changed_us "
        "FROM bundles WHERE tenant = ?1 AND app = ifnull(?2, app) ORDER BY app, skill, published",
        "tt", tenant, app);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        json_array_append_new(
            rows, json_pack("{ss* ss* sb ss si sI so}", "app", fp_query_text(query, 0), "skill",
                            fp_query_text(query, 1), "published", sqlite3_column_int(query, 2),
                            "digest", fp_query_text(query, 3), "entries",
                            sqlite3_column_int(query, 4), "bytes", sqlite3_column_int64(query, 5),
                            "changed", fp_json_time(sqlite3_column_int64(query, 6))));
    return status < 0 ? NULL : g_steal_pointer(&rows);
}
