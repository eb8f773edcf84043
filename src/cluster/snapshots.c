#include "cluster/snapshots.h"

#include <unistd.h>

#include "cluster/directory.h"
#include "cluster/packing.h"
#include "cluster/rows.h"
#include "cluster/shared.h"
#include "history/query.h"
#include "quota/quota.h"
#include "tools/changes/snapshots.h"
#include "tools/page.h"

#define IDENTITY "sandbox, name, time_us"
#define IS_SAVED \
    "(" IDENTITY ") IN (SELECT " IDENTITY " FROM saved_snapshots WHERE sandbox = :sandbox)"
#define IS_HERE                                                                                 \
    "EXISTS (SELECT 1 FROM snapshots s WHERE (s.sandbox, s.name, s.time_us) = (saved.sandbox, " \
    "saved.name, saved.time_us))"

/* `sql` deletes rows, and returns something if it did. */
static int forget(const char *sql, json_t *values, fp_error *err)
{
    g_autoptr(json_t) given = values, gone = fp_rows(sql, given, err);
    return !gone ? -1 : json_array_size(gone) ? fp_shared_push(err) : 0;
}

int fp_snapshots_forget(const char *sandbox, const char *name, fp_error *err)
{
    return forget(
        "DELETE FROM saved_snapshots WHERE sandbox = :sandbox AND name = :name RETURNING 1",
        json_pack("{ss ss}", "sandbox", sandbox, "name", name), err);
}

int64_t fp_snapshots_weigh(const char *tenant, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err, "SELECT total(bytes) FROM saved_snapshots WHERE tenant = ?", "t", tenant);
    return query && fp_query_step(query, err) > 0 ? sqlite3_column_int64(query, 0) : -1;
}

static int require_quota(const json_t *snapshot, fp_error *err)
{
    const char *tenant = fp_text_in(snapshot, "tenant");
    int64_t bytes = json_integer_value(json_object_get(snapshot, "bytes"));
    return tenant ? fp_quota_check_growth(tenant, bytes, err) : 0;
}

/* Others of the tenant's may have taken the room while it was sent. */
static int add_to_index(const json_t *snapshot, fp_error *err)
{
    g_autofree char *turn = g_strconcat("snapshots/", fp_text_in(snapshot, "tenant"), NULL);
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(turn);
    if (require_quota(snapshot, err) < 0)
        return -1;
    return fp_rows_change("INSERT INTO saved_snapshots VALUES (:archive, :sandbox, :sandbox_name, "
                          ":name, :step, :time_us, :automatic, :project, :tenant, :bytes)",
                          snapshot, err);
}

static int save(json_t *snapshot, fp_error *err)
{
    fp_id id;
    fp_error ignored;
    if (fp_shared_require_room(fp_text_in(snapshot, "tenant"), 0, err) < 0)
        return -1;
    fp_sandbox *held = fp_sandbox_hold(fp_text_in(snapshot, "sandbox"), err);
    g_autoptr(fp_archive) archive = held ? fp_packing_pack(held, err) : NULL;
    g_clear_pointer(&held, fp_sandbox_free);
    if (!archive)
        return -1;
    json_object_set_new(snapshot, "bytes", json_integer(lseek(archive->file, 0, SEEK_END)));
    if (require_quota(snapshot, err) < 0 || fp_packing_upload(archive, &id, err) < 0)
        return -1;
    json_object_set_new(snapshot, "archive", json_string(id.text));
    if (add_to_index(snapshot, err) == 0)
        return 0;
    fp_archive_delete(id.text, &ignored);
    return -1;
}

int fp_snapshots_drop_copies(const char *sandbox, bool only_stale, fp_error *err)
{
    g_autoptr(json_t) values = json_pack("{ss si}", "sandbox", sandbox, "all", !only_stale);
    return fp_rows_change(
        "DELETE FROM snapshots WHERE sandbox = :sandbox AND (:all OR NOT " IS_SAVED ")", values,
        err);
}

int fp_snapshots_save(const fp_id *sandbox, fp_error *err)
{
    fp_error ignored;
    g_autoptr(json_t) values = json_pack("{ss}", "sandbox", sandbox->text);
    g_autoptr(json_t) unsaved = fp_rows(
        "SELECT sandbox, sandbox_name, name, step, time_us, automatic, project, tenant FROM "
        "snapshots WHERE sandbox = :sandbox AND NOT " IS_SAVED,
        values, err);
    for (size_t i = 0; i < json_array_size(unsaved); i++) {
        if (save(json_array_get(unsaved, i), err) < 0) {
            fp_snapshots_drop_copies(sandbox->text, true, &ignored);
            return fp_fail_prefix(err, "the snapshot was not kept");
        }
    }
    if (!unsaved || (json_array_size(unsaved) && fp_shared_push(err) < 0))
        return -1;
    /* Only the last few of those that `stop` takes are kept, and none after their sandbox. */
    return forget("DELETE FROM saved_snapshots AS saved WHERE sandbox = :sandbox AND automatic AND "
                  "NOT " IS_HERE " RETURNING 1",
                  json_incref(values), err);
}

static int fetch(json_t *saved, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(fp_text_in(saved, "sandbox"));
    g_autoptr(json_t) wanted =
        fp_rows("SELECT 1 FROM saved_snapshots saved WHERE archive = :archive AND NOT " IS_HERE,
                saved, err);
    if (!json_array_size(wanted))
        return wanted ? 0 : -1;
    g_autoptr(fp_archive) archive = fp_archive_download(fp_text_in(saved, "archive"), err);
    return archive ? fp_packing_add_snapshot(archive, saved, err) : -1;
}

/* Of each sandbox's name the latest, and of those two: enough for the tool to see a rival. */
int fp_snapshots_fetch(const char *tenant, const char *reference, fp_error *err)
{
    g_autoptr(json_t) values =
        json_pack("{ss? so}", "tenant", tenant, "reference", fp_json_bytes(reference));
    g_autoptr(json_t) meant = fp_rows(
        "SELECT *, max(time_us) AS latest FROM saved_snapshots WHERE (:reference = sandbox || '@' "
        "|| name AND (:tenant IS NULL OR tenant = :tenant)) OR (tenant IS :tenant AND :reference "
        "IN (name, sandbox_name || '@' || name)) GROUP BY sandbox_name ORDER BY latest DESC LIMIT "
        "2",
        values, err);
    for (size_t i = 0; i < json_array_size(meant); i++)
        if (fetch(json_array_get(meant, i), err) < 0)
            return -1;
    return meant ? 0 : -1;
}

json_t *fp_snapshot_saved(const char *sandbox, const char *name)
{
    fp_error ignored;
    g_autoptr(json_t) values =
        json_pack("{ss so}", "sandbox", sandbox, "name", fp_json_bytes(name));
    g_autoptr(json_t) found =
        fp_rows("SELECT * FROM saved_snapshots WHERE sandbox = :sandbox AND ifnull(:name IN (name, "
                "sandbox || '@' || name), 1) ORDER BY time_us DESC LIMIT 1",
                values, &ignored);
    return json_incref(json_array_get(found, 0));
}

int fp_snapshots_list(fp_call *call, fp_error *err)
{
    int64_t offset = fp_arg_integer(call, "offset", 0), limit = fp_page_size(call);
    g_autoptr(json_t) page = json_array();
    g_autoptr(fp_query) query =
        fp_select_rows(err,
                       "SELECT name, sandbox, sandbox_name, step, time_us, automatic, project FROM "
                       "saved_snapshots "
                       "WHERE tenant IS ? ORDER BY time_us DESC LIMIT ? OFFSET ?",
                       "tii", call->caller->tenant, limit + 1, offset);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        fp_snapshot row = { (char *)fp_query_text(query, 0), fp_query_id(query, 1),
                            (char *)fp_query_text(query, 2), sqlite3_column_int64(query, 3),
                            sqlite3_column_int64(query, 4),  sqlite3_column_int(query, 5),
                            (char *)fp_query_text(query, 6) };
        json_array_append_new(page, fp_snapshot_describe(&row));
    }
    json_object_clear(call->result);
    if (json_array_remove(page, (size_t)limit) == 0)
        json_object_set_new(call->result, "next_offset", json_integer(offset + limit));
    return status < 0 ? -1 : json_object_set(call->result, "snapshots", page);
}
