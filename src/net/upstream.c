#include "net/upstream.h"

const char *const fp_upstream_variables[] = { "http_proxy",  "HTTP_PROXY", "https_proxy",
                                              "HTTPS_PROXY", "all_proxy",  "ALL_PROXY",
                                              "no_proxy",    "NO_PROXY",   NULL };

enum {
    DEFAULT_PORT = 80
};

void fp_upstream_clear(fp_upstream *upstream)
{
    g_clear_pointer(&upstream->authorization, g_free);
}

/* The lower-case spelling wins, as in curl. */
static const char *variable(char **variables, const char *name)
{
    g_autofree char *upper = g_ascii_strup(name, -1);
    const char *value = g_environ_getenv(variables, name);
    value = value && *value ? value : g_environ_getenv(variables, upper);
    return value && *value ? value : NULL;
}

/* An entry is `*`, an address, a subnet, or a domain with all that is under it. */
static bool exempts(const char *entry, const fp_destination *to)
{
    fp_error ignored;
    fp_destination_rule rule;
    if (g_str_equal(entry, "*"))
        return true;
    if (fp_destination_rule_parse(entry + strspn(entry, "*."), &rule, &ignored) < 0 ||
        rule.kind >= FP_DESTINATION_PUBLIC)
        return false;
    if (fp_destination_rule_matches(&rule, to))
        return true;
    rule.kind = FP_DESTINATION_WILDCARD;
    return !rule.named.is_address && fp_destination_rule_matches(&rule, to);
}

static bool is_exempt(char **variables, const fp_destination *to)
{
    const char *list = variable(variables, "no_proxy");
    g_auto(GStrv) entries = g_strsplit_set(list ? list : "", ", ", -1);
    for (char **entry = entries; *entry; entry++)
        if (exempts(*entry, to))
            return true;
    return to->is_address && fp_address_classify(&to->address) == FP_ADDRESS_LOOPBACK;
}

static char *basic_authorization(const char *user_info, const char *end)
{
    g_autofree char *plain = g_uri_unescape_segment(user_info, end, NULL);
    if (!plain)
        plain = g_strndup(user_info, (size_t)(end - user_info));
    g_autofree char *pair = g_strconcat(plain, strchr(plain, ':') ? "" : ":", NULL);
    g_autofree char *encoded = g_base64_encode((guchar *)pair, strlen(pair));
    return g_strconcat("Basic ", encoded, NULL);
}

static int parse_proxy(const char *url, fp_upstream *upstream)
{
    fp_error ignored;
    const char *rest = g_ascii_strncasecmp(url, "http://", 7) == 0 ? url + 7 : url;
    const char *at = strrchr(rest, '@'), *host = at ? at + 1 : rest;
    g_autofree char *authority = g_strndup(host, strcspn(host, "/"));
    if (strstr(rest, "://") ||
        fp_destination_parse(authority, DEFAULT_PORT, &upstream->at, &ignored) < 0)
        return -1;
    upstream->authorization = at ? basic_authorization(rest, at) : NULL;
    return 0;
}

int fp_upstream_choose(char **variables, const fp_destination *to, bool is_plain_http,
                       fp_upstream *upstream, fp_error *err)
{
    const char *name = is_plain_http || to->port == 80 ? "http_proxy" : "https_proxy";
    if (!variable(variables, name))
        name = "all_proxy";
    const char *url = variable(variables, name);
    if (!url || is_exempt(variables, to))
        return 0;
    /* The sandbox reads this message, so it quotes nothing of the value. */
    return parse_proxy(url, upstream) < 0
               ? fp_fail(err, FP_UNSUPPORTED,
                         "the %s that the sandbox was made with is not http://[USER:PASSWORD@]"
                         "HOST[:PORT], the only kind that forkpen can use",
                         name)
               : 1;
}

int fp_upstream_tunnel(const fp_upstream *upstream, fp_stream *proxy, const fp_destination *to,
                       fp_error *err)
{
    fp_destination_text target = fp_destination_format(to);
    g_autoptr(fp_http) request = fp_http_new();
    request->method = "CONNECT";
    g_string_assign(request->line, target.text);
    fp_http_add(request, "Host", target.text);
    fp_http_set(request, "Proxy-Authorization", upstream->authorization);
    fp_http_put_head(proxy, request, FP_BODY_NONE, false);
    if (fp_stream_flush(proxy) < 0)
        return fp_fail_errno(err, "write to the upstream proxy");
    g_autoptr(fp_http) response = fp_http_read_response(proxy, request->method, err);
    if (!response)
        return fp_fail_prefix(err, "the upstream proxy");
    return response->status / 100 == 2
               ? 0
               : fp_fail(err, FP_UNAVAILABLE, "the upstream proxy answered %u %s for %s",
                         response->status, http_status_str(response->status), target.text);
}
