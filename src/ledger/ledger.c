#include "ledger/ledger.h"

#include <inttypes.h>

#include "base/json.h"
#include "history/query.h"

enum {
    ROWS_PER_READ = 64
};

fp_digest fp_link_hash(const fp_link *link, const fp_digest *entry)
{
    char text[256];
    int size = snprintf(text, sizeof text,
                        "{\"entry_sha256\":\"%s\",\"prev\":\"%s\",\"seq\":%" PRId64 ",\"v\":%d}",
                        entry->text, link->prev.text, link->seq, FP_LEDGER_FORMAT);
    return fp_sha256(text, (size_t)size);
}

static const char *column_text(fp_query *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text ? text : "";
}

static GString *column_string(fp_query *query, int column)
{
    const char *text = column_text(query, column);
    return g_string_new_len(text, sqlite3_column_bytes(query, column));
}

/* One that is too long comes back empty, so that it matches nothing. */
static fp_digest column_digest(fp_query *query, int column)
{
    fp_digest digest;
    if (g_strlcpy(digest.text, column_text(query, column), sizeof digest.text) >=
        sizeof digest.text)
        digest.text[0] = '\0';
    return digest;
}

static void bind_text(fp_query *query, int parameter, const char *text)
{
    sqlite3_bind_text(query, parameter, text, -1, SQLITE_STATIC);
}

int fp_ledger_head(const char *tenant, fp_link *head, fp_error *err)
{
    g_autoptr(fp_query) query =
        tenant ? fp_select_rows(err, "SELECT ledger_seq, ledger_hash FROM tenants WHERE name = ?",
                                "t", tenant)
               : fp_query_new("SELECT seq, hash FROM ledger_head", err);
    int found = query ? fp_query_step(query, err) : -1;
    if (found < 0)
        return -1;
    *head = (fp_link){ .seq = sqlite3_column_int64(query, 0), .hash = column_digest(query, 1) };
    if (!found || head->seq < 0 || head->seq == INT64_MAX)
        return fp_fail(err, FP_CORRUPT, "the ledger's head is lost; restore the database");
    return 0;
}

int64_t fp_ledger_first(const char *tenant, fp_error *err)
{
    g_autoptr(fp_query) query =
        tenant ? fp_select_rows(err, "SELECT min(seq) FROM ledger_tenants WHERE tenant = ?", "t",
                                tenant)
               : fp_query_new("SELECT min(seq) FROM ledger", err);
    return !query || fp_query_step(query, err) < 0 ? -1 : MAX(sqlite3_column_int64(query, 0), 1);
}

/* Each statement uses what it needs of ?1 seq, ?2 hash, ?3 prev and ?4 entry. */
static int write_link(const char *sql, const fp_link *link, const GString *entry, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(sql, err);
    if (!query)
        return -1;
    sqlite3_bind_int64(query, 1, link->seq);
    bind_text(query, 2, link->hash.text);
    if (entry) {
        bind_text(query, 3, link->prev.text);
        bind_text(query, 4, entry->str);
    }
    return fp_query_step(query, err);
}

int fp_ledger_mark_started(const fp_id *request, const GString *entry, fp_ledger_party party,
                           fp_error *err)
{
    return fp_execute(err, "INSERT INTO ledger_started VALUES (?, ?, ?, ?)", "dtti", request,
                      entry->str, party.tenant, (int64_t)party.part);
}

typedef struct {
    const GString *entry;
    fp_digest entry_hash;
    fp_ledger_party party;
    const fp_id *started;
} addition;

/* It follows the head, not the last row, so rows cut from the end leave a gap for good. */
static int next_link(const char *tenant, const addition *new, fp_link *link, fp_error *err)
{
    fp_link head;
    if (fp_ledger_head(tenant, &head, err) < 0)
        return -1;
    *link = (fp_link){ .seq = head.seq + 1, .prev = head.hash };
    link->hash = fp_link_hash(link, &new->entry_hash);
    return 0;
}

static int add_to_tenant(const addition *new, int64_t row, fp_error *err)
{
    const char *tenant = new->party.tenant;
    int exists = fp_execute(err, "SELECT 1 FROM tenants WHERE name = ?", "t", tenant);
    if (exists < 0 || fp_execute(err, "INSERT INTO ledger_tenants (row, tenant) VALUES (?, ?)",
                                 "it", row, tenant) < 0)
        return -1;
    if (!exists) /* The call has outlasted it. */
        return fp_ledger_erase(tenant, err);
    if (new->party.part == FP_PART_CONCERNED)
        return 0;
    fp_link link;
    if (next_link(tenant, new, &link, err) < 0 ||
        fp_execute(err, "UPDATE ledger_tenants SET seq = ?, prev = ?, hash = ? WHERE row = ?",
                   "itti", link.seq, link.prev.text, link.hash.text, row) < 0)
        return -1;
    return fp_execute(
        err, "UPDATE tenants SET ledger_seq = ?, ledger_hash = ?, calls = calls + ? WHERE name = ?",
        "itft", link.seq, link.hash.text, new->party.part == FP_PART_CALLED, tenant);
}

static int add_row(void *context, fp_error *err)
{
    const addition *new = context;
    fp_link link;
    if (next_link(NULL, new, &link, err) < 0 ||
        write_link("INSERT INTO ledger VALUES (?1, ?3, ?2, ?4)", &link, new->entry, err) < 0 ||
        write_link("UPDATE ledger_head SET seq = ?1, hash = ?2", &link, NULL, err) < 0 ||
        (new->party.tenant &&add_to_tenant(new, link.seq, err) < 0))
        return -1;
    return new->started ? fp_db_run("DELETE FROM ledger_started WHERE request_id = ?",
                                    new->started->text, err)
                        : 0;
}

int fp_ledger_append(const GString *entry, fp_ledger_party party, const fp_id *started,
                     fp_error *err)
{
    addition new = { entry, fp_sha256(entry->str, entry->len), party, started };
    return fp_db_transaction(add_row, &new, err);
}

static int erase_entries(void *tenant, fp_error *err)
{
    g_autoptr(fp_query) rows = fp_select_rows(
        err,
        "SELECT row, entry FROM ledger_tenants JOIN ledger ON ledger.seq = row WHERE tenant = ?",
        "t", tenant);
    json_int_t count = 0;
    int found = -1;
    for (; rows && (found = fp_query_step(rows, err)) > 0; count++) {
        const char *entry = column_text(rows, 1);
        g_autofree char *stand_in =
            g_strconcat(FP_ERASED_ENTRY, fp_sha256(entry, strlen(entry)).text, "\"}", NULL);
        if (fp_execute(err, "UPDATE ledger SET entry = ? WHERE seq = ?", "ti", stand_in,
                       (int64_t)sqlite3_column_int64(rows, 0)) < 0)
            return -1;
    }
    if (found < 0 || fp_db_run("DELETE FROM ledger_tenants WHERE tenant = ?", tenant, err) < 0)
        return -1;
    g_autoptr(json_t) erasure = json_pack("{sI sb so ss}", "erased_rows", count, "ok", true, "time",
                                          fp_json_time(g_get_real_time()), "tool", "erasure");
    g_autoptr(GString) entry = fp_canonical(erasure);
    return count ? fp_ledger_append(entry, (fp_ledger_party){ 0 }, NULL, err) : 0;
}

int fp_ledger_erase(const char *tenant, fp_error *err)
{
    return fp_db_transaction(erase_entries, (void *)tenant, err);
}

static int adopt_started(void *unused G_GNUC_UNUSED, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("SELECT entry, tenant, part FROM ledger_started ORDER BY rowid", err);
    int found = -1;
    while (query && (found = fp_query_step(query, err)) > 0) {
        g_autoptr(GString) entry = column_string(query, 0);
        fp_ledger_party party = { fp_query_text(query, 1), sqlite3_column_int(query, 2) };
        if (fp_ledger_append(entry, party, NULL, err) < 0)
            return -1;
    }
    if (found < 0)
        return -1;
    g_autoptr(fp_query) clear = fp_query_new("DELETE FROM ledger_started WHERE 1", err);
    return clear ? fp_query_step(clear, err) : -1;
}

int fp_ledger_open(fp_error *err)
{
    return fp_db_transaction(adopt_started, NULL, err);
}

static void clear_row(void *row)
{
    g_string_free(((fp_row *)row)->entry, TRUE);
}

static int read_some(const char *tenant, int64_t first, int64_t last, GArray *rows, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        tenant ? "SELECT t.seq, t.prev, t.hash, entry FROM ledger_tenants AS t JOIN ledger ON "
                 "ledger.seq = row WHERE t.seq BETWEEN ? AND ? AND tenant = ? ORDER BY t.seq"
               : "SELECT seq, prev, hash, entry FROM ledger WHERE seq BETWEEN ? AND ? ORDER BY seq",
        tenant ? "iit" : "ii", first, last, tenant);
    if (!query)
        return -1;
    int found = 0;
    while (rows->len < ROWS_PER_READ && (found = fp_query_step(query, err)) > 0) {
        fp_row row = {
            { sqlite3_column_int64(query, 0), column_digest(query, 1), column_digest(query, 2) },
            column_string(query, 3),
        };
        g_array_append_val(rows, row);
    }
    return found;
}

int fp_ledger_read(const char *tenant, int64_t first, int64_t last, fp_row_visitor *visit,
                   void *context, fp_error *err)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(fp_row));
    g_array_set_clear_func(rows, clear_row);
    for (;; g_array_set_size(rows, 0)) {
        int more = read_some(tenant, first, last, rows, err);
        for (size_t i = 0; more >= 0 && i < rows->len; i++)
            if (visit(context, &g_array_index(rows, fp_row, i), err) < 0)
                return -1;
        if (more <= 0)
            return more;
        int64_t reached = g_array_index(rows, fp_row, rows->len - 1).link.seq;
        if (reached == last)
            return 0;
        first = reached + 1;
    }
}

void fp_row_append_line(GString *out, const fp_row *row, bool is_last)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "{\"v\":%d,\"seq\":%" PRId64 ",\"prev\":\"%s\",\"hash\":\"%s\",%s%s\n",
                    FP_LEDGER_FORMAT, row->link.seq, row->link.prev.text, row->link.hash.text,
                    is_last ? "\"last\":true," : "", row->entry->str + (row->entry->str[0] == '{'));
    fp_append_inert_json(out, line->str, line->len);
}
