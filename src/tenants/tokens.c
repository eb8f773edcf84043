#include "tenants/tokens.h"

#include "history/query.h"
#include "ledger/canonical.h"

#define IN_FORCE "ifnull(expires_us > ?1, 1)"

enum {
    TENANT_UMASK = 022,
    MOST_TOKENS = 100000, /* for each tenant */
};

typedef struct {
    const fp_token_request *request;
    fp_id id;
    fp_digest hash;
} issuing;

static int refuse(fp_error *err)
{
    return fp_fail(err, FP_DENIED, "the token is not valid; make one with `forkpen token create`");
}

static int insert(void *context, fp_error *err)
{
    const issuing *token = context;
    const fp_token_request *wanted = token->request;
    int64_t now = g_get_real_time();
    if (fp_execute(err, "DELETE FROM tokens WHERE NOT " IN_FORCE, "i", now) < 0)
        return -1;
    int full = fp_execute(err, "SELECT 1 FROM tokens WHERE tenant = ? LIMIT 1 OFFSET ? - 1", "ti",
                          wanted->tenant, (int64_t)MOST_TOKENS);
    if (full)
        return full < 0 ? -1
                        : fp_fail(err, FP_OVER_QUOTA,
                                  "%d tokens are in force; revoke some, and give new ones a ttl_s",
                                  MOST_TOKENS);
    int added = fp_execute(
        err,
        "INSERT INTO tokens (created_us, id, hash, role, folder, tenant, user, sandbox, parent, "
        "front, expires_us) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?11, (SELECT min(end_us) "
        "FROM (SELECT ?1 + nullif(?10, 0) AS end_us UNION SELECT expires_us FROM tokens WHERE id = "
        "?9)) "
        "WHERE ?9 IS NULL OR EXISTS (SELECT 1 FROM tokens WHERE id = ?9) RETURNING 1",
        "idttbttttit", now, &token->id, token->hash.text, fp_role_name(wanted->role),
        wanted->folder, wanted->tenant, wanted->user, wanted->sandbox, wanted->parent,
        wanted->ttl_s > 0 ? (int64_t)(wanted->ttl_s * G_USEC_PER_SEC) + 1 : 0, wanted->front);
    return added == 0 ? refuse(err) : added;
}

char *fp_token_create(const fp_token_request *request, fp_id *id, fp_error *err)
{
    /* Some of E2B's SDKs send no key that starts otherwise. */
    const char *prefix = g_strcmp0(request->front, "e2b") == 0 ? "e2b_" : "fp_";
    /* With 256 random bits there is nothing to guess, so a plain hash protects it. */
    g_autofree char *text = g_strconcat(prefix, fp_id_new().text, fp_id_new().text, NULL);
    issuing token = { request, *id = fp_id_new(), fp_sha256(text, strlen(text)) };
    return fp_db_transaction(insert, &token, err) < 0 || fp_db_sync(err) < 0
               ? NULL
               : g_steal_pointer(&text);
}

json_t *fp_token_list(const char *tenant, int64_t offset, int64_t limit, fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT id, role, tenant, user, sandbox, created_us, expires_us, front FROM tokens "
        "WHERE " IN_FORCE " AND (?2 IS NULL OR tenant = ?2) ORDER BY created_us LIMIT ?3 OFFSET ?4",
        "itii", g_get_real_time(), tenant, limit, offset);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        json_array_append_new(
            list, json_pack("{ss ss ss* ss* ss* so so* ss*}", "id", fp_query_text(query, 0), "role",
                            fp_query_text(query, 1), "tenant", fp_query_text(query, 2), "user",
                            fp_query_text(query, 3), "sandbox", fp_query_text(query, 4), "created",
                            fp_json_time(sqlite3_column_int64(query, 5)), "expires",
                            fp_json_time(sqlite3_column_int64(query, 6)), "front",
                            fp_query_text(query, 7)));
    return status < 0 ? NULL : g_steal_pointer(&list);
}

int fp_token_revoke(const char *tenant, const char *id, fp_error *err)
{
    int found =
        fp_execute(err,
                   "WITH RECURSIVE line(id) AS (SELECT id FROM tokens WHERE id = ?1 AND (?2 "
                   "IS NULL OR tenant = ?2) UNION SELECT tokens.id FROM tokens JOIN line ON "
                   "parent = line.id) DELETE FROM tokens WHERE id IN line RETURNING 1",
                   "tt", id, tenant);
    if (found == 0)
        fp_error_set(err, FP_NOT_FOUND, "no token has that id; `forkpen token ls` lists them");
    return found <= 0 ? -1 : fp_db_sync(err);
}

#define HOLDER_BY(column)                                                               \
    "SELECT id, role, folder, tenant, user, sandbox, front FROM tokens WHERE " IN_FORCE \
    " AND " column " = ?2"

static int look_up(const char *sql, const char *key, fp_access *access, fp_id *sandbox,
                   fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(err, sql, "it", g_get_real_time(), key);
    int found = query ? fp_query_step(query, err) : -1;
    if (found <= 0)
        return found < 0 ? -1 : refuse(err);
    const char *only = fp_query_text(query, 6);
    if (only && g_strcmp0(only, access->caller.front) != 0)
        return fp_fail(err, FP_DENIED, "the token is only for the %s front", only);
    access->is_for_one_front = only != NULL;
    fp_caller *caller = &access->caller;
    access->token = fp_query_id(query, 0);
    caller->token = access->token.text;
    bool is_operator = g_str_equal(fp_query_text(query, 1), fp_role_name(FP_OPERATOR));
    caller->role = is_operator ? FP_OPERATOR : FP_AGENT;
    caller->cwd = access->folder = g_strdup(fp_query_text(query, 2));
    caller->tenant = access->tenant = g_strdup(fp_query_text(query, 3));
    caller->user = access->user = g_strdup(fp_query_text(query, 4));
    *sandbox = fp_query_id(query, 5);
    return 0;
}

/* Nothing of the server's own surroundings is a tenant's to inherit. */
static int admit_tenant(fp_access *access, const fp_id *sandbox, fp_error *err)
{
    static char *no_variables[] = { NULL };
    access->caller.environment = no_variables;
    access->caller.umask = TENANT_UMASK;
    if (fp_scope_open_for_tenant(&access->scope, access->tenant,
                                 *sandbox->text ? sandbox->text : NULL, err) == 0)
        return 0;
    return err->code == FP_NOT_FOUND ? refuse(err) : -1;
}

static int admit(const char *sql, const char *key, const fp_caller *front, fp_access *access,
                 fp_error *err)
{
    fp_id sandbox;
    *access = (fp_access){ .caller = *front };
    if (look_up(sql, key, access, &sandbox, err) < 0)
        return -1;
    if (fp_caller_is_administrator(&access->caller))
        return 0;
    access->caller.scope = &access->scope;
    return access->tenant
               ? admit_tenant(access, &sandbox, err)
               : fp_scope_open(&access->scope, &access->caller, &(fp_scope_request){ 0 }, err);
}

int fp_token_admit(const char *token, const fp_caller *front, fp_access *access, fp_error *err)
{
    return admit(HOLDER_BY("hash"), fp_sha256(token, strlen(token)).text, front, access, err);
}

int fp_token_admit_id(const char *id, const fp_caller *front, fp_access *access, fp_error *err)
{
    return admit(HOLDER_BY("id"), id, front, access, err);
}

int fp_access_as_agent(fp_access *access, fp_caller *agent, fp_error *err)
{
    if (!access->caller.scope &&
        fp_scope_open(&access->scope, &access->caller, &(fp_scope_request){ 0 }, err) < 0)
        return -1;
    *agent = access->caller;
    agent->role = FP_AGENT;
    agent->scope = &access->scope;
    return 0;
}

void fp_access_clear(fp_access *access)
{
    fp_scope_clear(&access->scope);
    g_clear_pointer(&access->folder, g_free);
    g_clear_pointer(&access->tenant, g_free);
    g_clear_pointer(&access->user, g_free);
}
