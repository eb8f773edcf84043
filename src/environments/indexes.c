#include "environments/indexes.h"

#include "history/query.h"
#include "net/options.h"
#include "net/secrets/vault.h"

#define DEFAULT_CACHE_SIZE (INT64_C(20) << 30)
#define DEFAULT_USER "__token__"

static const struct {
    const char *setting, *option, *secret_setting;
    const char *variables[4];
    const char *const *default_hosts;
} ecosystems[] = {
    [FP_PYTHON] = { "python_index",
                    "--python-index",
                    "python_secret",
                    { "UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL" },
                    fp_python_default_hosts },
    [FP_NPM] = { "npm_registry",
                 "--npm-registry",
                 "npm_secret",
                 { "npm_config_registry", "NPM_CONFIG_REGISTRY" },
                 fp_npm_default_hosts },
};

json_t *fp_install_settings(fp_error *err)
{
    g_autoptr(json_t) settings = json_pack("{sI}", "cache_size", (json_int_t)DEFAULT_CACHE_SIZE);
    g_autoptr(fp_query) query = fp_query_new("SELECT name, value FROM install_settings", err);
    int status = -1;
    while (query && (status = fp_query_step(query, err)) > 0)
        json_object_set_new(settings, fp_query_text(query, 0),
                            json_loads(fp_query_text(query, 1), JSON_DECODE_ANY, NULL));
    return status < 0 ? NULL : g_steal_pointer(&settings);
}

int64_t fp_install_cache_size(const json_t *settings)
{
    return json_integer_value(json_object_get(settings, "cache_size"));
}

/* The URL is never quoted, as it may hold a password. */
static int add_rule_for(const char *url, const char *origin, GStrvBuilder *rules, fp_error *err)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "", *host = uri ? g_uri_get_host(uri) : NULL;
    uint16_t usual_port = g_str_equal(scheme, "https") ? 443 : g_str_equal(scheme, "http") ? 80 : 0;
    if (!usual_port || !host)
        return fp_fail(err, FP_INVALID_ARGS, "%s must be an http or https URL", origin);
    if (g_uri_get_userinfo(uri) || g_uri_get_query(uri))
        return fp_fail(
            err, FP_UNSUPPORTED,
            "%s holds credentials or a query, which packages could read; leave them out, and "
            "name a stored secret with `forkpen env set`",
            origin);
    fp_destination to;
    int port = g_uri_get_port(uri);
    if (fp_destination_parse(host, port > 0 ? (uint16_t)port : usual_port, &to, err) < 0)
        return fp_fail_prefix(err, "%s", origin);
    g_strv_builder_add(rules, fp_destination_format(&to).text);
    return 0;
}

static const char *text_in(const json_t *settings, const char *name)
{
    return json_string_value(json_object_get(settings, name));
}

static const char *choose_url(const json_t *settings, fp_ecosystem ecosystem, char **environment,
                              const char **origin)
{
    const char *url = text_in(settings, ecosystems[ecosystem].setting);
    *origin = ecosystems[ecosystem].option;
    for (const char *const *name = ecosystems[ecosystem].variables; *name && !(url && *url); name++)
        url = g_environ_getenv(environment, *origin = *name);
    return url && *url ? url : NULL;
}

/* A secret that the proxy would not swap in is named here, and not left to fail as a 401. */
static int add_credentials(const json_t *settings, fp_ecosystem ecosystem, fp_index *index,
                           fp_error *err)
{
    const char *name = text_in(settings, ecosystems[ecosystem].secret_setting);
    const char *user = text_in(settings, "python_user");
    fp_destination to;
    g_auto(fp_secret) secret = { 0 };
    if (!name)
        return 0;
    if (!index->url || g_ascii_strncasecmp(index->url, "https://", strlen("https://")) != 0)
        return fp_fail(err, FP_DENIED, "%s goes only to an https URL; give one as %s", name,
                       ecosystems[ecosystem].option);
    if (fp_vault_load(NULL, name, &secret, err) < 0 ||
        fp_destination_parse(*index->rules, 0, &to, err) < 0)
        return -1;
    if (!fp_secret_is_bound_to(&secret, &to))
        return fp_fail(err, FP_DENIED,
                       "%s may not go to %s; name it in `forkpen secret set --host`", name,
                       *index->rules);
    index->secret = g_strdup(name);
    index->user = ecosystem == FP_PYTHON ? g_strdup(user ? user : DEFAULT_USER) : NULL;
    return 0;
}

int fp_index_find(const json_t *settings, fp_ecosystem ecosystem, char **environment,
                  fp_index *index, fp_error *err)
{
    const char *origin, *url = choose_url(settings, ecosystem, environment, &origin);
    g_autoptr(GStrvBuilder) rules = g_strv_builder_new();
    if (url && add_rule_for(url, origin, rules, err) < 0)
        return -1;
    for (const char *const *host = ecosystems[ecosystem].default_hosts; !url && *host; host++) {
        g_autofree char *rule = g_strconcat(*host, ":443", NULL);
        g_strv_builder_add(rules, rule);
    }
    g_auto(GStrv) more = fp_json_strv(json_object_get(settings, "allow_net"));
    g_strv_builder_addv(rules, (const char **)more);
    g_auto(GStrv) given = g_strv_builder_end(rules);
    *index = (fp_index){ g_strdup(url), fp_network_spell(given, err),
                         json_is_true(json_object_get(settings, "allow_scripts")) };
    return index->rules ? add_credentials(settings, ecosystem, index, err) : -1;
}

void fp_index_clear(fp_index *index)
{
    g_free(index->url);
    g_free(index->secret);
    g_free(index->user);
    g_strfreev(index->rules);
}

static int store(void *changes, fp_error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)changes, name, value) {
        g_autofree char *text = fp_json_text(value, JSON_ENCODE_ANY);
        if ((json_is_null(value)
                 ? fp_db_run("DELETE FROM install_settings WHERE name = ?", name, err)
                 : fp_execute(err, "REPLACE INTO install_settings VALUES (?, ?)", "tt", name,
                              text)) < 0)
            return -1;
    }
    return 0;
}

int fp_install_settings_change(json_t *changes, fp_error *err)
{
    g_autoptr(json_t) after = fp_install_settings(err);
    if (!after)
        return -1;
    json_object_update(after, changes);
    for (fp_ecosystem ecosystem = 0; ecosystem < FP_ECOSYSTEM_COUNT; ecosystem++) {
        g_auto(fp_index) index = { 0 };
        if (fp_index_find(after, ecosystem, NULL, &index, err) < 0)
            return -1;
    }
    return fp_db_transaction(store, changes, err) < 0 ? -1 : fp_db_sync(err);
}
