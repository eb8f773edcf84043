#include "net/options.h"

#include "database/db.h"
#include "net/secrets/vault.h"
#include "net/upstream.h"

#define PROXY_URL "http://127.0.0.1:" G_STRINGIFY(FP_PROXY_PORT)
#define OWN_HOSTS "localhost,127.0.0.1,::1,127.0.0.0/8,0.0.0.0,forkpen"

enum {
    MOST_RULES = 10000,
    MOST_PUBLISHED = 64,
    MOST_SECRETS = 64,
};

static const char *const proxy_variables[] = {
    "http_proxy=" PROXY_URL,  "HTTP_PROXY=" PROXY_URL, "https_proxy=" PROXY_URL,
    "HTTPS_PROXY=" PROXY_URL, "no_proxy=" OWN_HOSTS,   "NO_PROXY=" OWN_HOSTS,
    "NODE_USE_ENV_PROXY=1",
};

static const char *const bundle_variables[] = { "SSL_CERT_FILE",     "CURL_CA_BUNDLE",
                                                "GIT_SSL_CAINFO",    "REQUESTS_CA_BUNDLE",
                                                "PIP_CERT",          "NODE_EXTRA_CA_CERTS",
                                                "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE" };

GStrv fp_network_spell(char **rules, fp_error *err)
{
    g_autoptr(GStrvBuilder) spelt = g_strv_builder_new();
    fp_destination_rule rule;
    if (g_strv_length(rules) > MOST_RULES) {
        fp_error_set(err, FP_TOO_LARGE, "there may be %d network rules at most", MOST_RULES);
        return NULL;
    }
    for (; *rules; rules++) {
        if (fp_destination_rule_parse_allowing(*rules, &rule, err) < 0)
            return NULL;
        if (g_str_equal(rule.named.host, "127.0.0.1") && rule.named.port == FP_PROXY_PORT) {
            fp_error_set(err, FP_INVALID_ARGS, "%s is the sandbox's proxy; use another port",
                         *rules);
            return NULL;
        }
        g_strv_builder_add(spelt, fp_destination_rule_format(&rule).text);
    }
    return g_strv_builder_end(spelt);
}

GStrv fp_network_combine(char **rules, char **changes, bool add)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStrvBuilder) combined = g_strv_builder_new();
    char **const lists[] = { add ? rules : changes, add ? changes : rules };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (char **rule = lists[i]; rule && *rule; rule++)
            if (g_hash_table_add(seen, *rule) && (add || i > 0))
                g_strv_builder_add(combined, *rule);
    return g_strv_builder_end(combined);
}

GStrv fp_network_defaults(const char *project, fp_error *err)
{
    g_autoptr(fp_query) query =
        fp_query_new("SELECT rules FROM network_defaults WHERE project = ?", err);
    if (!query)
        return NULL;
    fp_query_bind_bytes(query, 1, project);
    int found = fp_query_step(query, err);
    return found < 0 ? NULL : g_strsplit(found ? fp_query_text(query, 0) : "", " ", -1);
}

static int write_defaults(const char *project, char **rules, fp_error *err)
{
    g_autofree char *joined = g_strjoinv(" ", rules);
    g_autoptr(fp_query) query = fp_query_new("REPLACE INTO network_defaults VALUES (?, ?)", err);
    if (!query)
        return -1;
    fp_query_bind_bytes(query, 1, project);
    fp_query_bind_text(query, 2, joined);
    return fp_query_step(query, err);
}

int fp_network_save_defaults(const char *project, char **rules, fp_error *err)
{
    return write_defaults(project, rules, err) < 0 ? -1 : fp_db_sync(err);
}

int fp_publication_parse(const char *text, fp_publication *ports, fp_error *err)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    guint64 outside, inside;
    if (!*parts || !g_ascii_string_to_unsigned(parts[0], 10, 1, UINT16_MAX, &outside, NULL) ||
        !g_ascii_string_to_unsigned(parts[parts[1] != NULL], 10, 1, UINT16_MAX, &inside, NULL))
        return fp_fail(err, FP_INVALID_ARGS,
                       "--publish takes PORT or HOST_PORT:PORT, each from 1 to 65535, not '%.80s'",
                       text);
    if (inside == FP_PROXY_PORT)
        return fp_fail(err, FP_INVALID_ARGS, "port %d is the sandbox's proxy; publish another",
                       FP_PROXY_PORT);
    fp_address loopback = fp_address_of_ipv4((const uint8_t[]){ 127, 0, 0, 1 });
    *ports = (fp_publication){ fp_destination_at(&loopback, (uint16_t)outside),
                               fp_destination_at(&loopback, (uint16_t)inside) };
    return 0;
}

char **fp_published_by(const fp_sandbox *sandbox)
{
    const fp_settings *settings = sandbox->settings;
    return !settings->offline && g_strcmp0(settings->network.publisher, sandbox->id.text) == 0
               ? settings->network.publish
               : NULL;
}

static int complete_rules(fp_settings *settings, fp_error *err)
{
    const char *project = settings->project.path;
    g_auto(GStrv) given = fp_network_spell(settings->network.allow, err);
    if (!given)
        return fp_fail_prefix(err, "--allow-net");
    g_auto(GStrv) defaults = project ? fp_network_defaults(project, err) : NULL;
    if (project && !defaults)
        return -1;
    g_strfreev(settings->network.allow);
    settings->network.allow = fp_network_combine(defaults, given, true);
    settings->network.made_with = g_strdupv(settings->network.allow);
    return 0;
}

static int check_published(char **texts, fp_error *err)
{
    fp_publication ports;
    if (g_strv_length(texts) > MOST_PUBLISHED)
        return fp_fail(err, FP_TOO_LARGE, "a sandbox may publish %d ports at most", MOST_PUBLISHED);
    for (; *texts; texts++)
        if (fp_publication_parse(*texts, &ports, err) < 0)
            return -1;
    return 0;
}

static int add_placeholders(fp_settings *settings, fp_error *err)
{
    char **names = settings->network.secrets;
    if (g_strv_length(names) > MOST_SECRETS)
        return fp_fail(err, FP_TOO_LARGE, "a sandbox may have %d secrets at most", MOST_SECRETS);
    for (size_t i = 0; *names && i < G_N_ELEMENTS(bundle_variables); i++)
        settings->environment =
            g_environ_setenv(settings->environment, bundle_variables[i], FP_BUNDLE_PATH, TRUE);
    for (; *names; names++) {
        g_auto(fp_secret) secret = { 0 };
        if (fp_vault_load(fp_settings_secrets_owner(settings), *names, &secret, err) < 0)
            return -1;
        settings->environment =
            g_environ_setenv(settings->environment, *names, fp_placeholder_of(*names).text, TRUE);
    }
    return 0;
}

static void add_proxy_variables(fp_settings *settings)
{
    size_t count = g_strv_length(settings->environment);
    settings->environment =
        g_renew(char *, settings->environment, count + G_N_ELEMENTS(proxy_variables) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(proxy_variables); i++)
        settings->environment[count++] = g_strdup(proxy_variables[i]);
    settings->environment[count] = NULL;
}

static GStrv select_host_variables(char **environment)
{
    GStrv selected = g_new0(char *, 1);
    const char *roots = g_environ_getenv(environment, "SSL_CERT_FILE");
    if (roots && *roots == '/')
        selected = g_environ_setenv(selected, "SSL_CERT_FILE", roots, TRUE);
    for (const char *const *name = fp_upstream_variables; *name; name++) {
        const char *value = g_environ_getenv(environment, *name);
        if (value)
            selected = g_environ_setenv(selected, *name, value, TRUE);
    }
    return selected;
}

int fp_network_complete(fp_settings *settings, char **creator_environment, fp_error *err)
{
    settings->network.host_variables = select_host_variables(creator_environment);
    add_proxy_variables(settings);
    return complete_rules(settings, err) < 0 || check_published(settings->network.publish, err) < 0
               ? -1
               : add_placeholders(settings, err);
}
