#include "policy/destination.h"

#include <stdio.h>

static const char *const words[] = { [FP_DESTINATION_PUBLIC] = "public",
                                     [FP_DESTINATION_PRIVATE] = "private",
                                     [FP_DESTINATION_PACKAGES] = "packages" };

/* clang-format off */
#define PYTHON_HOSTS "pypi.org", "files.pythonhosted.org"
#define NPM_HOST "registry.npmjs.org"
const char *const fp_python_default_hosts[] = { PYTHON_HOSTS, NULL };
const char *const fp_npm_default_hosts[] = { NPM_HOST, NULL };

static const char *const package_hosts[] = {
    PYTHON_HOSTS, "conda.anaconda.org", "repo.anaconda.com",
    NPM_HOST, "registry.yarnpkg.com", "repo.yarnpkg.com", "nodejs.org", "jsr.io",
    "npm.jsr.io", "crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org",
    "proxy.golang.org", "sum.golang.org", "repo.maven.apache.org", "repo1.maven.org",
    "plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org", "rubygems.org",
    "index.rubygems.org", "api.nuget.org", "repo.packagist.org", "repo.hex.pm", "pub.dev",
    "deb.debian.org", "security.debian.org", "archive.ubuntu.com", "security.ubuntu.com",
    "ports.ubuntu.com", "dl-cdn.alpinelinux.org", "github.com", "api.github.com",
    "codeload.github.com", "raw.githubusercontent.com", "objects.githubusercontent.com",
    "release-assets.githubusercontent.com", "gitlab.com", "bitbucket.org", "codeberg.org", NULL
};
/* clang-format on */

/* No public registry hands these out. */
static const char *const local_domains[] = { "local", "internal", "home.arpa", "lan", NULL };

static bool is_under(const char *name, const char *domain)
{
    size_t length = strlen(name), tail = strlen(domain);
    return length > tail && name[length - tail - 1] == '.' && g_str_has_suffix(name, domain);
}

static bool is_in_local_domain(const char *name)
{
    for (const char *const *domain = local_domains; *domain; domain++)
        if (is_under(name, *domain))
            return true;
    return false;
}

static bool is_public_name(const char *name)
{
    return strchr(name, '.') && !is_in_local_domain(name) && !is_under(name, "localhost");
}

static bool is_well_formed(const char *name)
{
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > 63 || (label[length] && label[length] != '.'))
            return false;
        label += length;
        if (!*label)
            return label - name <= FP_LONGEST_HOST;
    }
}

/* A resolver would read such a name as an address, in octal or hexadecimal or with parts missing.
 */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.'), *label = dot ? dot + 1 : name;
    return g_str_has_prefix(label, "0x") ? !label[2 + strspn(label + 2, "0123456789abcdef")]
                                         : !label[strspn(label, "0123456789")];
}

static char *to_ascii(const char *host)
{
    /* GLib follows IDNA 2003. For these characters, today's clients arrive at another name. */
    static const char *const disputed[] = { "\u00df", "\u1e9e", "\u03c2", "\u200c", "\u200d" };
    if (g_str_is_ascii(host))
        return g_ascii_strdown(host, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(disputed); i++)
        if (strstr(host, disputed[i]))
            return NULL;
    return g_utf8_validate(host, -1, NULL) ? g_hostname_to_ascii(host) : NULL;
}

static int parse_host(const char *host, fp_destination *to, fp_error *err)
{
    g_autofree char *name = to_ascii(host);
    if (!name)
        return fp_fail(err, FP_INVALID_ARGS, "write the host '%.80s' in its xn-- form", host);
    if (g_str_has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    to->is_address =
        fp_address_parse(g_str_equal(name, "localhost") ? "127.0.0.1" : name, &to->address);
    if (!to->is_address && !is_well_formed(name))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.80s' is not a host; write one such as example.org or 10.1.2.3", host);
    if (!to->is_address && ends_in_number(name))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.80s' is not an address; write four decimal numbers, as in 10.1.2.3",
                       host);
    g_strlcpy(to->host, to->is_address ? fp_address_format(&to->address).text : name,
              sizeof to->host);
    return 0;
}

/* Returns the text before the port, without brackets. `*port` stays if there is none. */
static char *split_port(const char *text, uint16_t *port, fp_error *err)
{
    const char *close = *text == '[' ? strchr(text, ']') : NULL;
    const char *colon = strchr(close ? close : text, ':');
    if (colon && !close && strchr(colon + 1, ':'))
        colon = NULL;
    guint64 number = *port;
    if (strlen(text) > 4 * FP_LONGEST_HOST || strstr(text, "://") ||
        (colon && !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &number, NULL)) ||
        (close && (close + 1 != (colon ? colon : strchr(text, '\0')) ||
                   !memchr(text, ':', (size_t)(close - text))))) {
        fp_error_set(err, FP_INVALID_ARGS,
                     "'%.80s' is not HOST or HOST:PORT, with a port from 1 to 65535", text);
        return NULL;
    }
    *port = (uint16_t)number;
    return close ? g_strndup(text + 1, (size_t)(close - text - 1))
                 : g_strndup(text, colon ? (size_t)(colon - text) : strlen(text));
}

int fp_destination_parse(const char *text, uint16_t default_port, fp_destination *destination,
                         fp_error *err)
{
    *destination = (fp_destination){ .port = default_port };
    g_autofree char *host = split_port(text, &destination->port, err);
    return host ? parse_host(host, destination, err) : -1;
}

static fp_destination_text join_port(const char *before, const char *host, const char *after,
                                     uint16_t port)
{
    fp_destination_text shown;
    bool brackets = port && strchr(host, ':');
    int size = g_snprintf(shown.text, sizeof shown.text, brackets ? "[%s%s%s]" : "%s%s%s", before,
                          host, after);
    if (port)
        g_snprintf(shown.text + size, sizeof shown.text - (size_t)size, ":%u", port);
    return shown;
}

fp_destination_text fp_destination_format(const fp_destination *destination)
{
    return join_port("", destination->host, "", destination->port);
}

static int parse_subnet(char *text, fp_destination_rule *rule, fp_error *err)
{
    char *slash = strchr(text, '/');
    guint64 bits;
    *slash = '\0';
    unsigned width = strchr(text, ':') ? 128 : 32;
    if (!fp_address_parse(text, &rule->named.address) ||
        !g_ascii_string_to_unsigned(slash + 1, 10, 0, width, &bits, NULL))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%.80s/%.20s' is not a subnet such as 10.0.0.0/8, and a rule has no path",
                       text, slash + 1);
    rule->bits = (unsigned)bits + 128 - width;
    rule->kind = rule->bits == 128 ? FP_DESTINATION_HOST : FP_DESTINATION_SUBNET;
    for (unsigned bit = rule->bits; bit < 128; bit++)
        if (rule->named.address.s6_addr[bit / 8] & (0x80 >> bit % 8))
            return fp_fail(err, FP_INVALID_ARGS,
                           "'%s/%s' has bits set past its prefix; write the subnet's first address",
                           text, slash + 1);
    return parse_host(text, &rule->named, err);
}

static int parse_pattern(char *pattern, fp_destination_rule *rule, fp_error *err)
{
    for (unsigned kind = FP_DESTINATION_PUBLIC; kind < G_N_ELEMENTS(words); kind++) {
        if (g_ascii_strcasecmp(pattern, words[kind]) == 0) {
            rule->kind = kind;
            g_strlcpy(rule->named.host, words[kind], sizeof rule->named.host);
            return 0;
        }
    }
    if (strchr(pattern, '/'))
        return parse_subnet(pattern, rule, err);
    if (!strchr(pattern, '*') && g_ascii_strcasecmp(pattern, "all") != 0 &&
        g_ascii_strcasecmp(pattern, "any") != 0)
        return parse_host(pattern, &rule->named, err);
    rule->kind = FP_DESTINATION_WILDCARD;
    if (g_str_has_prefix(pattern, "*.") && parse_host(pattern + 2, &rule->named, err) == 0 &&
        !rule->named.is_address)
        return 0;
    return fp_fail(err, FP_INVALID_ARGS,
                   "'%.80s' is not a wildcard such as *.example.org; `public` means any public "
                   "host, and 10.0.0.0/8 a range of addresses",
                   pattern);
}

int fp_destination_rule_parse(const char *text, fp_destination_rule *rule, fp_error *err)
{
    fp_destination_rule parsed = { 0 };
    g_autofree char *pattern = split_port(text, &parsed.named.port, err);
    if (!pattern || parse_pattern(pattern, &parsed, err) < 0)
        return -1;
    if (rule)
        *rule = parsed;
    return 0;
}

int fp_destination_rule_parse_allowing(const char *text, fp_destination_rule *rule, fp_error *err)
{
    fp_destination_rule parsed;
    if (fp_destination_rule_parse(text, &parsed, err) < 0)
        return -1;
    fp_address_kind kind =
        parsed.named.is_address ? fp_address_classify(&parsed.named.address) : FP_ADDRESS_PUBLIC;
    bool single = parsed.kind == FP_DESTINATION_HOST;
    if (kind == FP_ADDRESS_LOOPBACK && (!single || !parsed.named.port))
        return fp_fail(err, FP_INVALID_ARGS,
                       "'%s' would open all of the host's loopback; name one address and port, as "
                       "in 127.0.0.1:5432",
                       text);
    if (kind == FP_ADDRESS_UNUSABLE && single)
        return fp_fail(err, FP_INVALID_ARGS, "'%s' is a reserved address, which cannot be allowed",
                       text);
    if (rule)
        *rule = parsed;
    return 0;
}

fp_destination_text fp_destination_rule_format(const fp_destination_rule *rule)
{
    char bits[16] = "";
    if (rule->kind == FP_DESTINATION_SUBNET)
        snprintf(bits, sizeof bits, "/%u", rule->bits - (strchr(rule->named.host, ':') ? 0 : 96));
    return join_port(rule->kind == FP_DESTINATION_WILDCARD ? "*." : "", rule->named.host, bits,
                     rule->named.port);
}

bool fp_destination_rule_matches(const fp_destination_rule *rule, const fp_destination *to)
{
    if (rule->named.port && rule->named.port != to->port)
        return false;
    switch (rule->kind) {
    case FP_DESTINATION_HOST:
        return g_str_equal(rule->named.host, to->host);
    case FP_DESTINATION_WILDCARD:
        return is_under(to->host, rule->named.host);
    case FP_DESTINATION_SUBNET:
        return to->is_address &&
               fp_subnet_holds(&(fp_subnet){ rule->named.address, rule->bits }, &to->address);
    case FP_DESTINATION_PUBLIC:
        return to->is_address ? fp_address_classify(&to->address) == FP_ADDRESS_PUBLIC
                              : is_public_name(to->host);
    case FP_DESTINATION_PRIVATE:
        return to->is_address ? fp_address_classify(&to->address) == FP_ADDRESS_PRIVATE
                              : is_in_local_domain(to->host);
    case FP_DESTINATION_PACKAGES:
        return (rule->named.port || to->port == 80 || to->port == 443) &&
               g_strv_contains(package_hosts, to->host);
    }
    return false;
}

fp_destination fp_destination_at(const fp_address *address, uint16_t port)
{
    fp_destination to = { .is_address = true, .address = *address, .port = port };
    g_strlcpy(to.host, fp_address_format(address).text, sizeof to.host);
    return to;
}

static bool is_denied(const fp_destination_rules *rules, const fp_destination *to)
{
    fp_address end = fp_address_untunnel(&to->address);
    fp_destination beyond =
        to->is_address && rules->deny_count ? fp_destination_at(&end, to->port) : *to;
    for (size_t i = 0; i < rules->deny_count; i++)
        if (fp_destination_rule_matches(&rules->deny[i], to) ||
            fp_destination_rule_matches(&rules->deny[i], &beyond))
            return true;
    return false;
}

fp_destination_verdict fp_destination_judge(const fp_destination_rules *rules,
                                            const fp_destination *to)
{
    fp_address_kind kind = to->is_address ? fp_address_classify(&to->address) : FP_ADDRESS_PUBLIC;
    if (kind == FP_ADDRESS_UNUSABLE || is_denied(rules, to))
        return FP_DESTINATION_DENIED;
    for (size_t i = 0; i < rules->allow_count; i++) {
        const fp_destination_rule *rule = &rules->allow[i];
        bool exact = rule->kind == FP_DESTINATION_HOST;
        bool exact_enough = kind == FP_ADDRESS_LOOPBACK ? exact && rule->named.port
                                                        : exact || kind != FP_ADDRESS_LINK_LOCAL;
        if (exact_enough && fp_destination_rule_matches(rule, to))
            return FP_DESTINATION_ALLOWED;
    }
    return FP_DESTINATION_UNLISTED;
}

static bool is_allowed_by_name(const fp_destination_rules *rules, const fp_destination *name)
{
    for (size_t i = 0; i < rules->allow_count; i++)
        if (rules->allow[i].kind != FP_DESTINATION_PRIVATE &&
            fp_destination_rule_matches(&rules->allow[i], name))
            return true;
    return false;
}

fp_destination_verdict fp_destination_judge_address(const fp_destination_rules *rules,
                                                    const fp_destination *name,
                                                    const fp_address *address)
{
    fp_destination literal = fp_destination_at(address, name->port);
    fp_destination_verdict verdict = fp_destination_judge(rules, &literal);
    fp_address_kind kind = fp_address_classify(address);
    bool expected =
        kind == FP_ADDRESS_PUBLIC || (kind == FP_ADDRESS_PRIVATE && !is_public_name(name->host));
    return verdict == FP_DESTINATION_UNLISTED && expected && is_allowed_by_name(rules, name)
               ? FP_DESTINATION_ALLOWED
               : verdict;
}
