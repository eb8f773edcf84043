#include "approvals/standing.h"

#include "history/query.h"

/* A tenant's rule goes by a random number, since one that counts up would tell of the others. */
#define NEW_ALIAS \
    "iif(substr(?1, 1, 1) = CAST('@' AS BLOB), (1 << 32) + (random() & (1 << 48) - 1), NULL)"
#define IN_FORCE "(expires_us IS NULL OR expires_us > ?3)"

char *fp_standing_on_account(const char *account, const char *rule)
{
    return account ? g_strconcat("on ", account, ": ", rule, NULL) : g_strdup(rule);
}

bool fp_standing_allows(const char *rule, void *place)
{
    fp_error ignored;
    const fp_standing_place *where = place;
    g_autofree char *stored = fp_standing_on_account(where->account, rule);
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT 1 FROM standing_rules WHERE realm = ?1 AND rule = ?2 AND " IN_FORCE, &ignored);
    if (!query)
        return false;
    fp_query_bind_bytes(query, 1, where->realm);
    fp_query_bind_bytes(query, 2, stored);
    sqlite3_bind_int64(query, 3, g_get_real_time());
    return fp_query_step(query, &ignored) > 0;
}

int fp_standing_add(const char *realm, const json_t *rules, double lasts_s, fp_error *err)
{
    for (size_t i = 0; i < json_array_size(rules); i++) {
        g_autoptr(fp_query) query =
            fp_query_new("REPLACE INTO standing_rules (realm, rule, created_us, expires_us, alias) "
                         "VALUES (?1, ?2, ?3, ?3 + nullif(?4, 0), " NEW_ALIAS ")",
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

json_t *fp_standing_list(const char *realm, size_t offset, size_t limit, fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) query = fp_query_new(
        "SELECT ifnull(alias, id), rule, realm, created_us, expires_us FROM standing_rules "
        "WHERE ifnull(realm = ?4, 1) AND " IN_FORCE " ORDER BY id LIMIT ?1 OFFSET ?2",
        err);
    if (!query)
        return NULL;
    sqlite3_bind_int64(query, 1, (int64_t)limit);
    sqlite3_bind_int64(query, 2, (int64_t)offset);
    fp_query_bind_bytes(query, 4, realm);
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

typedef struct {
    const char *realm;
    int64_t id;
} revocation;

#define MEANT "ifnull(s.alias, s.id) = ?1 AND ifnull(s.realm = ?2, 1)"

static int delete_rule(void *context, fp_error *err)
{
    const revocation *rule = context;
    /* The answer that stored it is still unused if the rule let the call through instead. */
    if (fp_execute(err,
                   "DELETE FROM approvals WHERE state = 'approved' AND effect IS NULL AND EXISTS "
                   "(SELECT 1 FROM standing_rules AS s, json_each(request, '$.always') WHERE " MEANT
                   " AND s.realm = approvals.realm AND value = CAST(rule AS TEXT))",
                   "ib", rule->id, rule->realm) < 0)
        return -1;
    int status = fp_execute(err, "DELETE FROM standing_rules AS s WHERE " MEANT " RETURNING 1",
                            "ib", rule->id, rule->realm);
    return status == 0 ? fp_fail(err, FP_NOT_FOUND,
                                 "no rule has that number; `forkpen approvals rules` lists them")
                       : status;
}

int fp_standing_revoke(const char *realm, int64_t id, fp_error *err)
{
    return fp_db_transaction(delete_rule, &(revocation){ realm, id }, err) < 0 ? -1
                                                                               : fp_db_sync(err);
}
