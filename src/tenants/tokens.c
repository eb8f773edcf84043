#include "tenants/tokens.h"

#include "ledger/canonical.h"
#include "store/db.h"

#define PREFIX "fp_"

typedef struct {
    const fp_token_request *request;
    fp_id id;
    fp_digest hash;
} issuing;

static int insert(void *context, fp_error *err)
{
    const issuing *token = context;
    g_autoptr(fp_query) query =
        fp_query_new("INSERT INTO tokens (id, hash, role, folder) VALUES (?, ?, ?, ?)", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, token->id.text);
    fp_query_bind_text(query, 2, token->hash.text);
    fp_query_bind_text(query, 3, fp_role_name(token->request->role));
    fp_query_bind_bytes(query, 4, token->request->folder);
    return fp_query_step(query, err);
}

char *fp_token_create(const fp_token_request *request, fp_id *id, fp_error *err)
{
    /* With 256 random bits there is nothing to guess, so a plain hash protects it. */
    g_autofree char *text = g_strconcat(PREFIX, fp_id_new().text, fp_id_new().text, NULL);
    issuing token = { request, *id = fp_id_new(), fp_sha256(text, strlen(text)) };
    return fp_db_transaction(insert, &token, err) < 0 || fp_db_sync(err) < 0
               ? NULL
               : g_steal_pointer(&text);
}

static int look_up(const char *token, fp_access *access, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("SELECT id, role, folder FROM tokens WHERE hash = ?", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, fp_sha256(token, strlen(token)).text);
    int found = fp_query_step(query, err);
    if (found <= 0)
        return found < 0 ? -1
                         : fp_fail(err, FP_DENIED,
                                   "the token is not valid; make one with `forkpen token create`");
    fp_id_parse(fp_query_text(query, 0), &access->token);
    bool is_operator = g_str_equal(fp_query_text(query, 1), fp_role_name(FP_OPERATOR));
    access->caller.role = is_operator ? FP_OPERATOR : FP_AGENT;
    access->caller.cwd = access->folder = g_strdup(fp_query_text(query, 2));
    return 0;
}

int fp_token_admit(const char *token, const fp_caller *front, fp_access *access, fp_error *err)
{
    *access = (fp_access){ .caller = *front };
    if (look_up(token, access, err) < 0)
        return -1;
    if (access->caller.role == FP_OPERATOR)
        return 0;
    access->caller.scope = &access->scope;
    return fp_scope_open(&access->scope, &access->caller, &(fp_scope_request){ 0 }, err);
}

void fp_access_clear(fp_access *access)
{
    fp_scope_clear(&access->scope);
    g_clear_pointer(&access->folder, g_free);
}
