#include "ledger/retention.h"

#include "base/json.h"
#include "history/query.h"
#include "ledger/ledger.h"

enum {
    AT_ONCE = 2000, /* rows, with the database held */
    SLACK = 20, /* a limit is passed by one part in this many before rows go, so drops are rare */
};

static GRWLock readers;

GRWLockReaderLocker *fp_retention_pause(void)
{
    return g_rw_lock_reader_locker_new(&readers);
}

int fp_retention_get(fp_retention *retention, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new("SELECT age_ms, rows FROM retention", err);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    *retention =
        (fp_retention){ sqlite3_column_double(query, 0) / 1000, sqlite3_column_int64(query, 1) };
    return 0;
}

int fp_retention_set(fp_retention retention, fp_error *err)
{
    return fp_execute(err, "REPLACE INTO retention VALUES (1, ?, ?)", "ii",
                      (int64_t)(retention.age_s * 1000), retention.rows);
}

/* The last of the oldest rows, up to AT_ONCE, that are all past the limits; 0 for none. */
static int64_t last_past(fp_retention limits, fp_error *err)
{
    g_autoptr(json_t) oldest =
        limits.age_s > 0
            ? fp_json_time(MAX(g_get_real_time() - (gint64)(limits.age_s * G_USEC_PER_SEC), 1))
            : NULL;
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT seq, (?1 AND seq <= (SELECT seq FROM ledger_head) - ?1) OR (?2 NOT NULL AND "
        "json_valid(entry) AND ifnull(substr(entry ->> 'time', 1, 19) < substr(?2, 1, 19), 1)) "
        "FROM ledger ORDER BY seq LIMIT ?3",
        "iti", limits.rows, json_string_value(oldest), (int64_t)AT_ONCE);
    int64_t last = 0;
    int found = -1;
    while (query && (found = fp_query_step(query, err)) > 0 && sqlite3_column_int(query, 1))
        last = sqlite3_column_int64(query, 0);
    return found < 0 ? -1 : last;
}

/* Its columns are a chain's tenant, and the number and hash of the last row that it loses. */
static int note_drop(fp_query *last, fp_error *err)
{
    g_autoptr(json_t) note =
        json_pack("{so sI sb so ss}", "dropped_hash", fp_json_bytes(fp_query_text(last, 2)),
                  "dropped_through", sqlite3_column_int64(last, 1), "ok", true, "time",
                  fp_json_time(g_get_real_time()), "tool", "retention");
    g_autoptr(GString) entry = fp_canonical(note);
    return fp_ledger_append(entry, (fp_ledger_party){ fp_query_text(last, 0), FP_PART_CONNECTED },
                            NULL, err);
}

static int drop_through(void *context, fp_error *err)
{
    int64_t seq = *(int64_t *)context;
    g_autoptr(fp_query) last = fp_select_rows(
        err,
        "SELECT tenant, max(seq), hash FROM ledger_tenants NOT INDEXED WHERE row <= ?1 AND "
        "seq NOT NULL GROUP BY tenant UNION ALL SELECT NULL, seq, hash FROM ledger WHERE seq = ?1",
        "i", seq);
    int found = -1;
    while (last && (found = fp_query_step(last, err)) > 0)
        if (note_drop(last, err) < 0)
            return -1;
    return found < 0 || fp_execute(err, "DELETE FROM ledger_tenants WHERE row <= ?", "i", seq) < 0
               ? -1
               : fp_execute(err, "DELETE FROM ledger WHERE seq <= ?", "i", seq);
}

static int enforce(fp_retention retention, fp_error *err)
{
    static bool is_behind;
    fp_retention with_slack = { retention.age_s + retention.age_s / SLACK,
                                retention.rows + retention.rows / SLACK };
    int64_t last = is_behind ? 1 : last_past(with_slack, err), first;
    if (last > 0)
        last = last_past(retention, err);
    is_behind = false;
    if (last <= 0)
        return (int)last;
    if ((first = fp_ledger_first(NULL, err)) < 0 || fp_db_transaction(drop_through, &last, err) < 0)
        return -1;
    return is_behind = last - first + 1 >= AT_ONCE;
}

int fp_retention_enforce(fp_retention retention, fp_error *err)
{
    if (!g_rw_lock_writer_trylock(&readers))
        return 0;
    int status = enforce(retention, err);
    g_rw_lock_writer_unlock(&readers);
    return status;
}
