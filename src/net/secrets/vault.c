#include "net/secrets/vault.h"

#include "database/cipher.h"
#include "history/query.h"
#include "quota/tenant.h"

#define OWNED "tenant = ifnull(?1, '')"
#define NO_SUCH_SECRET "no secret is named '%.80s'; `forkpen secret ls` lists them"

enum {
    MOST_HOSTS = 100,
    MOST_SECRETS = 10000, /* for each tenant */
    LONGEST_NAME = 128,
};

fp_placeholder fp_placeholder_of(const char *name)
{
    fp_placeholder placeholder;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    g_snprintf(placeholder.text, sizeof placeholder.text, "forkpen_placeholder_%.24s", digest);
    return placeholder;
}

void fp_secret_clear(fp_secret *secret)
{
    fp_secret_free(secret->value);
    g_free(secret->name);
    g_strfreev(secret->hosts);
}

bool fp_secret_is_bound_to(const fp_secret *secret, const fp_destination *destination)
{
    fp_error ignored;
    fp_destination_rule rule;
    for (char **host = secret->hosts; *host; host++)
        if (fp_destination_rule_parse(*host, &rule, &ignored) == 0 &&
            fp_destination_rule_matches(&rule, destination))
            return true;
    return false;
}

static int check_secret(const char *name, const char *value, fp_error *err)
{
    size_t size = strlen(value);
    if (strlen(name) > LONGEST_NAME ||
        !g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*$", name, G_REGEX_DOLLAR_ENDONLY, 0))
        return fp_fail(err, FP_INVALID_ARGS,
                       "name a secret as its variable is named, such as GITHUB_TOKEN");
    if (size < FP_SHORTEST_SECRET || size > FP_LONGEST_SECRET)
        return fp_fail(err, FP_INVALID_ARGS, "a secret has from %d to %d characters",
                       FP_SHORTEST_SECRET, FP_LONGEST_SECRET);
    for (size_t i = 0; i < size; i++)
        if (!g_ascii_isgraph(value[i]) && (value[i] != ' ' || i == 0 || i == size - 1))
            return fp_fail(err, FP_INVALID_ARGS,
                           "a secret goes into a header, so it must be one line of printable ASCII "
                           "with no space at either end");
    return 0;
}

static char *join_hosts(char **hosts, fp_error *err)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    fp_destination_rule rule;
    if (!*hosts || g_strv_length(hosts) > MOST_HOSTS) {
        fp_error_set(err, FP_INVALID_ARGS, "bind the secret to between 1 and %d hosts", MOST_HOSTS);
        return NULL;
    }
    for (; *hosts; hosts++) {
        if (fp_destination_rule_parse(*hosts, &rule, err) < 0)
            return NULL;
        if (rule.kind != FP_DESTINATION_HOST &&
            (rule.kind != FP_DESTINATION_WILDCARD || !strchr(rule.named.host, '.'))) {
            fp_error_set(err, FP_INVALID_ARGS,
                         "'%s' is too wide for a secret; name a host, or a wildcard such as "
                         "*.example.org",
                         *hosts);
            return NULL;
        }
        g_string_append_printf(joined, "%s%s", joined->len ? " " : "",
                               fp_destination_rule_format(&rule).text);
    }
    return g_string_free(g_steal_pointer(&joined), FALSE);
}

static int write_row(const char *tenant, const char *name, const char *hosts, GBytes *sealed,
                     fp_error *err)
{
    int full = fp_execute(
        err, "SELECT 1 FROM secrets WHERE " OWNED " AND name != ?2 LIMIT 1 OFFSET ?3 - 1", "tti",
        tenant, name, (int64_t)MOST_SECRETS);
    if (full)
        return full < 0 ? -1
                        : fp_fail(err, FP_TOO_LARGE, "there are %d secrets already; remove one",
                                  MOST_SECRETS);
    g_autoptr(fp_query) query =
        fp_query_new("REPLACE INTO secrets VALUES (?, ?, ?, ifnull(?, ''))", err);
    if (!query)
        return -1;
    fp_query_bind_text(query, 1, name);
    fp_query_bind_text(query, 2, hosts);
    fp_query_bind_text(query, 4, tenant);
    sqlite3_bind_blob(query, 3, g_bytes_get_data(sealed, NULL), (int)g_bytes_get_size(sealed),
                      SQLITE_STATIC);
    return fp_query_step(query, err);
}

static char *binding_of(const char *tenant, const char *name, const char *hosts)
{
    g_autofree char *qualified = fp_tenant_qualify(tenant, name);
    return g_strconcat(qualified, " ", hosts, NULL);
}

int fp_vault_store(const char *tenant, const char *name, const char *value, char **hosts,
                   fp_error *err)
{
    g_autofree char *joined = check_secret(name, value, err) < 0 ? NULL : join_hosts(hosts, err);
    g_autofree char *binding = joined ? binding_of(tenant, name, joined) : NULL;
    g_autoptr(GBytes) sealed = binding ? fp_cipher_seal(value, binding, err) : NULL;
    return !sealed || write_row(tenant, name, joined, sealed, err) < 0 ? -1 : fp_db_sync(err);
}

int fp_vault_load(const char *tenant, const char *name, fp_secret *secret, fp_error *err)
{
    g_autoptr(fp_query) query = fp_select_rows(
        err, "SELECT hosts, sealed FROM secrets WHERE " OWNED " AND name = ?2", "tt", tenant, name);
    int found = query ? fp_query_step(query, err) : -1;
    if (found <= 0)
        return found < 0 ? -1 : fp_fail(err, FP_NOT_FOUND, NO_SUCH_SECRET, name);
    const char *hosts = fp_query_text(query, 0);
    const void *sealed = sqlite3_column_blob(query, 1);
    g_autofree char *binding = binding_of(tenant, name, hosts);
    g_autofree char *what = g_strconcat("the secret ", name, NULL);
    char *value =
        fp_cipher_open(sealed, (size_t)sqlite3_column_bytes(query, 1), binding, what, err);
    if (!value)
        return -1;
    *secret = (fp_secret){ g_strdup(name), value, g_strsplit(hosts, " ", -1) };
    return 0;
}

int fp_vault_remove(const char *tenant, const char *name, fp_error *err)
{
    int found = fp_execute(err, "DELETE FROM secrets WHERE " OWNED " AND name = ?2 RETURNING name",
                           "tt", tenant, name);
    if (found <= 0)
        return found < 0 ? -1 : fp_fail(err, FP_NOT_FOUND, NO_SUCH_SECRET, name);
    return fp_db_sync(err);
}

json_t *fp_vault_list(const char *tenant, size_t offset, size_t limit, fp_error *err)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(fp_query) query = fp_select_rows(
        err, "SELECT name, hosts FROM secrets WHERE " OWNED " ORDER BY name LIMIT ?2 OFFSET ?3",
        "tii", tenant, (int64_t)limit, (int64_t)offset);
    if (!query)
        return NULL;
    int found;
    while ((found = fp_query_step(query, err)) > 0) {
        const char *name = fp_query_text(query, 0);
        g_auto(GStrv) hosts = g_strsplit(fp_query_text(query, 1), " ", -1);
        json_array_append_new(list,
                              json_pack("{ss so ss}", "name", name, "hosts", fp_json_strings(hosts),
                                        "placeholder", fp_placeholder_of(name).text));
    }
    return found < 0 ? NULL : g_steal_pointer(&list);
}
