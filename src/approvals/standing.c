#include "approvals/standing.h"

#include "store/db.h"

#define IN_FORCE "(expires_us IS NULL OR expires_us > ?3)"

bool fp_standing_allows(const char *realm, const char *rule)
{
    fp_error ignored;
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT 1 FROM standing_rules WHERE realm = ?1 AND rule = ?2 AND " IN_FORCE, &ignored);
    if (!query)
        return false;
    fp_query_bind_bytes(query, 1, realm);
    fp_query_bind_bytes(query, 2, rule);
    sqlite3_bind_int64(query, 3, g_get_real_time());
    return fp_query_step(query, &ignored) > 0;
}

int fp_standing_add(const char *realm, const json_t *rules, double lasts_s, fp_error *err)
{
    for (size_t i = 0; i < json_array_size(rules); i++) {
        g_autoptr(fp_query) query =
            fp_query_new("REPLACE INTO standing_rules (realm, rule, created_us, expires_us) "
                         "VALUES (?1, ?2, ?3, ?3 + nullif(?4, 0))",
                         err);
        if (!query)
            return -1;
        fp_query_bind_bytes(query, 1, realm);
        fp_query_bind_bytes(query, 2, json_string_value(json_array_get(rules, i)));
        sqlite3_bind_int64(query, 3, g_get_real_time());
        sqlite3_bind_int64(query, 4, (int64_t)(lasts_s * G_USEC_PER_SEC));
        if (fp_query_step(query, err) < 0)
            return -1;
    }
    return 0;
}

json_t *fp_standing_list(size_t offset, size_t limit, fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) query =
        fp_query_new("SELECT id, rule, realm, created_us, expires_us FROM standing_rules "
                     "WHERE " IN_FORCE " ORDER BY id LIMIT ?1 OFFSET ?2",
                     err);
    if (!query)
        return NULL;
    sqlite3_bind_int64(query, 1, (int64_t)limit);
    sqlite3_bind_int64(query, 2, (int64_t)offset);
    sqlite3_bind_int64(query, 3, g_get_real_time());
    int status;
    while ((status = fp_query_step(query, err)) > 0)
        json_array_append_new(list,
                              json_pack("{sI so so so so*}", "id", sqlite3_column_int64(query, 0),
                                        "rule", fp_json_bytes(fp_query_text(query, 1)), "realm",
                                        fp_json_bytes(fp_query_text(query, 2)), "created",
                                        fp_json_time(sqlite3_column_int64(query, 3)), "expires",
                                        fp_json_time(sqlite3_column_int64(query, 4))));
    return status < 0 ? NULL : g_steal_pointer(&list);
}

static int run_with_id(const char *sql, const int64_t *id, fp_error *err)
{
    g_autoptr(fp_query) query = fp_query_new(sql, err);
    if (!query)
        return -1;
    sqlite3_bind_int64(query, 1, *id);
    return fp_query_step(query, err);
}

static int delete_rule(void *id, fp_error *err)
{
    /* The answer that stored it is still unused if the rule let the call through instead. */
    if (run_with_id("DELETE FROM approvals WHERE state = 'approved' AND effect IS NULL AND EXISTS "
                    "(SELECT 1 FROM standing_rules AS s, json_each(request, '$.always') WHERE "
                    "s.id = ? AND s.realm = approvals.realm AND value = CAST(rule AS TEXT))",
                    id, err) < 0)
        return -1;
    int status = run_with_id("DELETE FROM standing_rules WHERE id = ? RETURNING 1", id, err);
    return status == 0 ? fp_fail(err, FP_NOT_FOUND,
                                 "no rule has that number; `forkpen approvals rules` lists them")
                       : status;
}

int fp_standing_revoke(int64_t id, fp_error *err)
{
    return fp_db_transaction(delete_rule, &id, err) < 0 ? -1 : fp_db_sync(err);
}
