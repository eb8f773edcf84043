#include "storage/links.h"

#include "history/query.h"

enum {
    MOST_LINKS = 100000
};

static char *hash_of(const char *secret)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
}

char *fp_link_create(const char *tenant, const char *token, json_t *args, gint64 expires_us,
                     fp_error *err)
{
    fp_id secret = fp_id_new();
    g_autofree char *hash = hash_of(secret.text);
    const char *storage, *workspace, *path;
    json_unpack(args, "{ss ss ss}", "storage", &storage, "workspace", &workspace, "path", &path);
    if (fp_execute(err, "DELETE FROM download_links WHERE expires_us <= ?", "i",
                   g_get_real_time()) < 0)
        return NULL;
    int added = fp_execute(err,
                           "INSERT INTO download_links SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 WHERE "
                           "(SELECT count(*) FROM download_links WHERE tenant IS ?2) < ?8 "
                           "RETURNING 1",
                           "tttttbii", hash, tenant, token, storage, workspace, path, expires_us,
                           (int64_t)MOST_LINKS);
    if (added == 0)
        fp_error_set(err, FP_OVER_QUOTA, "%d links are in force; wait until some have expired",
                     MOST_LINKS);
    return added > 0 ? g_strdup(secret.text) : NULL;
}

json_t *fp_link_find(const char *secret, char **tenant, fp_error *err)
{
    g_autofree char *hash = hash_of(secret);
    g_autoptr(fp_query) query = fp_select_rows(
        err,
        "SELECT tenant, storage, workspace, path FROM download_links WHERE hash = ?1 AND "
        "expires_us > ?2 AND (token IS NULL OR EXISTS (SELECT 1 FROM tokens WHERE id = token AND "
        "ifnull(tokens.expires_us > ?2, 1)))",
        "ti", hash, g_get_real_time());
    int found = query ? fp_query_step(query, err) : -1;
    if (found == 0)
        fp_error_set(err, FP_NOT_FOUND, "that link has expired, or never was one");
    if (found <= 0)
        return NULL;
    *tenant = g_strdup(fp_query_text(query, 0));
    return json_pack("{so so so}", "storage", fp_json_bytes(fp_query_text(query, 1)), "workspace",
                     fp_json_bytes(fp_query_text(query, 2)), "path",
                     fp_json_bytes(fp_query_text(query, 3)));
}
