#include "live/usage/breaches.h"

#include "database/db.h"

static int64_t add(const fp_id *sandbox, const fp_breach *breach, int violations, int actions)
{
    fp_error ignored;
    g_autoptr(fp_query) query = fp_query_new(
        "INSERT INTO breaches SELECT id, ?2, ?3, ?4, ?5, ?6, ?7 FROM sandboxes WHERE id = ?1 "
        "ON CONFLICT DO UPDATE SET time_us = ?4, used = ?5, violations = violations + ?6, "
        "actions = actions + ?7 RETURNING violations",
        &ignored);
    if (!query)
        return 0;
    fp_query_bind_text(query, 1, sandbox->text);
    fp_query_bind_text(query, 2, fp_limit_name(breach->limit));
    sqlite3_bind_int(query, 3, breach->soft);
    sqlite3_bind_int64(query, 4, g_get_real_time());
    sqlite3_bind_double(query, 5, breach->used);
    sqlite3_bind_int(query, 6, violations);
    sqlite3_bind_int(query, 7, actions);
    int64_t count = 0;
    while (fp_query_step(query, &ignored) > 0)
        count = sqlite3_column_int64(query, 0);
    return count;
}

int64_t fp_breach_note(const fp_id *sandbox, const fp_breach *breach)
{
    return add(sandbox, breach, 1, !breach->soft);
}

void fp_breach_note_action(const fp_id *sandbox, const fp_breach *breach)
{
    add(sandbox, breach, 0, 1);
}

json_t *fp_breaches_describe(const fp_id *sandbox, fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) query =
        fp_query_new("SELECT name, soft, time_us, used, violations, actions FROM breaches "
                     "WHERE sandbox = ? ORDER BY time_us DESC",
                     err);
    if (!query)
        return NULL;
    fp_query_bind_text(query, 1, sandbox->text);
    int status;
    while ((status = fp_query_step(query, err)) > 0) {
        bool soft = sqlite3_column_int(query, 1);
        json_array_append_new(
            list,
            json_pack("{s:s, s:b, s:o, s:o*, s:I, s:I}", "limit", fp_query_text(query, 0), "soft",
                      soft, "time", fp_json_time(sqlite3_column_int64(query, 2)), "used",
                      soft ? json_real(sqlite3_column_double(query, 3)) : NULL, "violations",
                      sqlite3_column_int64(query, 4), "actions", sqlite3_column_int64(query, 5)));
    }
    return status < 0 ? NULL : g_steal_pointer(&list);
}
