#include "cluster/publish.h"

#include "cluster/directory.h"
#include "cluster/rows.h"
#include "cluster/snapshots.h"
#include "history/query.h"
#include "live/lifecycle.h"
#include "sandbox/records.h"

/* The first two are the bits of `work`. */
enum {
    ADDED = 1,
    OTHER = 2,
    LEFT_TO_THE_CALL_S = 2,
};

#define NOTE(id, work)                                                                      \
    " BEGIN INSERT INTO unpublished VALUES (" id ", " work ", unixepoch()) ON CONFLICT DO " \
    "UPDATE SET work = work | excluded.work; END"

int fp_publish_begin(fp_error *err)
{
    static const char *const statements[] = {
        "CREATE TABLE IF NOT EXISTS unpublished(sandbox TEXT PRIMARY KEY, work INTEGER, since "
        "INTEGER)",
        "CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON sandboxes WHEN new.listed" NOTE(
            "new.id", "1"),
        "CREATE TRIGGER IF NOT EXISTS listed AFTER UPDATE OF listed ON sandboxes" NOTE("new.id",
                                                                                       "1"),
        "CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON sandboxes WHEN old.listed" NOTE(
            "old.id", "2"),
        "CREATE TRIGGER IF NOT EXISTS taken AFTER INSERT ON snapshots WHEN (SELECT listed FROM "
        "sandboxes "
        "WHERE id = new.sandbox)" NOTE("new.sandbox", "2"),
        "INSERT INTO unpublished SELECT id, 1, 0 FROM sandboxes WHERE listed ON CONFLICT DO UPDATE "
        "SET work = work | 1, since = 0",
        "DELETE FROM snapshots WHERE (sandbox, name, time_us) NOT IN (SELECT sandbox, name, "
        "time_us FROM saved_snapshots)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        if (fp_rows_change(statements[i], NULL, err) < 0)
            return -1;
    return 0;
}

int fp_publish_nothing(const char *sandbox, fp_error *err)
{
    return fp_db_run("DELETE FROM unpublished WHERE sandbox = ?", sandbox, err);
}

/* It is taken off the list first, so that a change meanwhile puts it back. */
static int take_work(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err, "DELETE FROM unpublished WHERE sandbox = ? RETURNING work", "d", sandbox);
    int found = query ? fp_query_step(query, err) : -1;
    return found > 0 ? sqlite3_column_int(query, 0) : found;
}

static int withdraw(const fp_id *sandbox, fp_error *err)
{
    g_auto(fp_document) entry = { 0 };
    int found = fp_entry_find(sandbox->text, &entry, err);
    if (found <= 0 || !fp_entry_is_mine(&entry))
        return MIN(found, 0);
    return fp_snapshots_save(sandbox, err) < 0 ? -1 : fp_entry_remove(&entry, err);
}

static int do_work(const fp_id *id, int work, fp_error *err)
{
    fp_error ignored;
    g_autoptr(fp_sandbox) sandbox = NULL;
    int is_here = fp_records_find(id->text, &sandbox, err);
    if (is_here <= 0)
        return is_here < 0 ? -1 : withdraw(id, err);
    if (!(work & ADDED) || fp_entry_add(sandbox, err) == 0)
        return work & OTHER ? fp_snapshots_save(id, err) : 0;
    if (err->code == FP_ALREADY_EXISTS)
        fp_sandbox_release(id->text, (fp_release){ .discards = true }, &(fp_id){ 0 }, &ignored);
    return -1;
}

int fp_publish_locked(const fp_id *sandbox, fp_error *err)
{
    fp_error ignored;
    int work = take_work(sandbox, err);
    if (work <= 0 || do_work(sandbox, work, err) == 0)
        return MIN(work, 0);
    fp_execute(&ignored,
               "INSERT INTO unpublished VALUES (?1, ?2, unixepoch()) ON CONFLICT DO UPDATE SET "
               "work = work | ?2",
               "di", sandbox, (int64_t)work);
    return -1;
}

int fp_publish(const fp_id *sandbox, fp_error *err)
{
    G_GNUC_UNUSED g_autoptr(fp_entry_lock) lock = fp_entry_lock_take(sandbox->text);
    return fp_publish_locked(sandbox, err);
}

void fp_publish_inherited(const fp_id *sandbox)
{
    fp_error ignored;
    if (fp_db_run("SELECT 1 FROM unpublished WHERE sandbox = ? AND since = 0", sandbox->text,
                  &ignored) > 0)
        fp_publish_locked(sandbox, &ignored);
}

void fp_publish_the_rest(void)
{
    fp_error err;
    g_autoptr(GArray) due = fp_query_ids(
        fp_select_rows(&err, "SELECT sandbox FROM unpublished WHERE since < unixepoch() - ?", "i",
                       (int64_t)LEFT_TO_THE_CALL_S),
        &err);
    for (guint i = 0; due && i < due->len; i++)
        if (fp_publish(&g_array_index(due, fp_id, i), &err) < 0 && err.code == FP_UNAVAILABLE)
            return;
}
