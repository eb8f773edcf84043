#include "fronts/e2b/passes.h"

#include <openssl/crypto.h>

#include "history/query.h"

#define PASSES                                                                            \
    "SELECT sandbox, token, access, traffic, public, state = 'stopped' FROM passes JOIN " \
    "sandboxes ON id = sandbox"

static int insert(void *context, fp_error *err)
{
    fp_pass *pass = context;
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "INSERT INTO passes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET public = public "
        "RETURNING access, traffic",
        "ddddf", &pass->sandbox, &pass->token, &pass->access, &pass->traffic, pass->is_public);
    if (!query || fp_query_step(query, err) < 0)
        return -1;
    pass->access = fp_query_id(query, 0);
    pass->traffic = fp_query_id(query, 1);
    return 0;
}

int fp_pass_issue(fp_pass *pass, fp_error *err)
{
    pass->access = fp_id_new();
    pass->traffic = fp_id_new();
    return fp_db_transaction(insert, pass, err);
}

static GArray *read_passes(const char *sandbox, fp_error *err)
{
    g_autoptr(GArray) passes = g_array_new(false, false, sizeof(fp_pass));
    g_autoptr(fp_query) query = sandbox
                                    ? fp_select_rows(err, PASSES " WHERE sandbox = ?", "t", sandbox)
                                    : fp_query_new(PASSES, err);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0) {
        fp_pass pass = { fp_query_id(query, 0),        fp_query_id(query, 1),
                         fp_query_id(query, 2),        fp_query_id(query, 3),
                         sqlite3_column_int(query, 4), sqlite3_column_int(query, 5) };
        g_array_append_val(passes, pass);
    }
    return status < 0 ? NULL : g_steal_pointer(&passes);
}

int fp_pass_find(const char *sandbox, bool (*fits)(const fp_pass *pass, const void *context),
                 const void *context, fp_pass *found, fp_error *err)
{
    g_autoptr(GArray) passes = read_passes(sandbox, err);
    if (!passes)
        return -1;
    for (guint i = 0; i < passes->len; i++) {
        *found = g_array_index(passes, fp_pass, i);
        if (fits(found, context))
            return 0;
    }
    return fp_fail(err, passes->len ? FP_DENIED : FP_NOT_FOUND,
                   "the sandbox's access token is missing or not valid");
}

bool fp_pass_stands(const fp_pass *pass)
{
    fp_error ignored;
    return fp_execute(
               &ignored,
               "SELECT 1 FROM sandboxes, tokens WHERE sandboxes.id = ? AND state != 'stopped' "
               "AND tokens.id = ? AND ifnull(tokens.expires_us > ?, 1)",
               "ddi", &pass->sandbox, &pass->token, g_get_real_time()) > 0;
}

bool fp_pass_matches(const char *secret, const char *shown)
{
    return shown && strlen(shown) == strlen(secret) &&
           CRYPTO_memcmp(shown, secret, strlen(secret)) == 0;
}
