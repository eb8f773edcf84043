/* The cost stays linear because each rule looks a bounded way ahead, or consumes what it read. */
#include "ledger/credentials.h"

#include <glib.h>
#include <string.h>

enum {
    SHORTEST_TOKEN = 16,
    OWN_TOKEN = 67,         /* fp_ and 64 hex digits */
    LONGEST_PASSWORD = 128, /* in a URL, if it holds a slash */
    LONGEST_GAP = 8,        /* of blanks and quotes around a name's `=` */
    LONGEST_OPTIONS = 160,  /* between a program and its password */
    LONGEST_KEY_LABEL = 40  /* after "-----BEGIN" */
};

typedef struct {
    const char *end;
    fp_credential_found *found;
    void *context;
    const char *start;
} scan;

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static const char *until(const scan *text, const char *at, const char *stops)
{
    while (at < text->end && !is_one_of(*at, stops))
        at++;
    return at;
}

static const char *past_gap(const scan *text, const char *at, const char *skipped)
{
    for (int i = 0; i < LONGEST_GAP && at < text->end && is_one_of(*at, skipped); i++)
        at++;
    return at;
}

static bool begins(const char *at, const char *end, const char *prefix)
{
    return at < end && *at == *prefix && (size_t)(end - at) >= strlen(prefix) &&
           memcmp(at, prefix, strlen(prefix)) == 0;
}

static bool ends(const char *name, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length >= size && g_ascii_tolower(name[length - 1]) == suffix[size - 1] &&
           g_ascii_strncasecmp(name + length - size, suffix, size) == 0;
}

static const char *report(const scan *text, const char *start, const char *end)
{
    if (start < end)
        text->found(text->context, start, end);
    return end;
}

bool fp_is_secret_name(const char *name, size_t length)
{
    static const char *const endings[] = {
        "secret",     "secrets",     "token",         "password",   "passwd",    "passphrase",
        "credential", "credentials", "apikey",        "accesskey",  "secretkey", "privatekey",
        "_key",       "-key",        "_pass",         "-pass",      "_pwd",      "_auth",
        "key_base",   "cookie",      "authorization", "accountkey", "-auth",
    };
    while (length > 0 && (g_ascii_isdigit(name[length - 1]) || name[length - 1] == '_'))
        length--;
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (ends(name, length, endings[i]))
            return true;
    return length > 7 && g_ascii_strncasecmp(name, "secret_", 7) == 0;
}

static bool is_token(const char *word, const char *end)
{
    static const char *const prefixes[] = {
        "ghp_",  "gho_",     "ghu_",     "ghs_",     "ghr_",  "github_pat_", "glpat-",
        "sk-",   "sk_live_", "sk_test_", "rk_live_", "xoxb-", "xoxp-",       "xoxa-",
        "xapp-", "AIza",     "ya29.",    "pypi-AgE", "eyJ",
    };
    /* These also begin ordinary names, which have more underscores. */
    static const char *const weak_prefixes[] = { "AKIA", "ASIA", "hf_", "npm_", "e2b_" };
    if (end - word < SHORTEST_TOKEN)
        return false;
    if (end - word >= OWN_TOKEN && begins(word, end, "fp_"))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (begins(word, end, prefixes[i]))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(weak_prefixes); i++)
        if (begins(word, end, weak_prefixes[i]))
            return !memchr(word + 4, '_', (size_t)(end - word - 4));
    return false;
}

/* The rules below return where to go on from, or NULL if they do not apply. */

static const char *private_key(const scan *text, const char *label)
{
    size_t rest = (size_t)(text->end - label);
    if (!memmem(label, MIN(rest, LONGEST_KEY_LABEL), "PRIVATE KEY", 11))
        return NULL;
    const char *footer = memmem(label, rest, "-----END", 8);
    return report(text, label, footer ? footer : text->end);
}

/* No port follows the colon, so it starts a password with a slash, as base64 makes them. */
static const char *end_of_slashed_password(const scan *text, const char *authority,
                                           const char *slash)
{
    const char *colon = memchr(authority, ':', (size_t)(slash - authority));
    const scan near = { slash + MIN(text->end - slash, LONGEST_PASSWORD) };
    if (!colon || *authority == '[' || past_gap(text, colon + 1, G_CSET_DIGITS) == slash)
        return NULL;
    const char *at = until(&near, slash, "@ \t\r\n\"'");
    return begins(at, near.end, "@") ? at : NULL;
}

/* Over HTTP a user name with no password is usually a token. */
static const char *url_password(const scan *text, const char *authority, bool is_http)
{
    const char *end = until(text, authority, "/ \t\r\n\"'");
    const char *at = memrchr(authority, '@', (size_t)(end - authority));
    at = at ? at : end_of_slashed_password(text, authority, end);
    const char *colon = at ? memchr(authority, ':', (size_t)(at - authority)) : NULL;
    if (!colon && !(at && is_http))
        return NULL;
    return report(text, colon && !is_token(authority, colon) ? colon + 1 : authority, at);
}

static const char *value(const scan *text, const char *start, const char *stops)
{
    const char *quote = start < text->end && *start == '\\' ? start + 1 : start;
    if (quote == text->end || !is_one_of(*quote, "\"'"))
        return report(text, start, until(text, start, stops));
    const char *end = quote + 1;
    for (; end < text->end && *end != *quote && *end != '\n'; end++)
        if (*end == '\\' && quote == start && end + 1 < text->end)
            end++;
    return report(text, quote + 1, end);
}

static const char *assignment(const scan *text, const char *name, const char *name_end)
{
    size_t length = (size_t)(name_end - name);
    const char *sign = past_gap(text, name_end, " \t\\\"'");
    bool is_bare_variable = begins(name, text->end, "KEY=") || begins(name, text->end, "PASS=");
    if (sign == text->end || !is_one_of(*sign, "=:") ||
        !(is_bare_variable || fp_is_secret_name(name, length)))
        return NULL;
    sign += begins(sign, text->end, "=>") || begins(sign, text->end, ":=");
    const char *start = past_gap(text, sign + 1, " \t");
    bool is_header = ends(name, length, "authorization") || ends(name, length, "cookie") ||
                     begins(start, text->end, "Bearer ") || begins(start, text->end, "Basic ");
    return value(text, start, is_header ? "\r\n\"'" : " \t\r\n\"'");
}

/* These names are too common to be secret anywhere else, or with a short value. */
static const char *query_credential(const scan *text, const char *name, const char *name_end)
{
    static const char *const endings[] = { "?key", "&key", "?code",    "&code",
                                           "?sig", "&sig", "signature" };
    if (name == text->start || !is_one_of(name[-1], "?&") || !begins(name_end, text->end, "="))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (!ends(name - 1, (size_t)(name_end - name) + 1, endings[i]))
            continue;
        const char *end = until(text, name_end, "&# \t\r\n\"'");
        return end - name_end > SHORTEST_TOKEN ? report(text, name_end + 1, end) : NULL;
    }
    return NULL;
}

/* Whoever has such a URL can post with it. */
static const char *webhook_path(const scan *text, const char *authority)
{
    static const char *const starts[] = { "hooks.slack.com/", "discord.com/api/webhooks/",
                                          "discordapp.com/api/webhooks/", "api.telegram.org/bot",
                                          "hooks.zapier.com/" };
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (begins(authority, text->end, starts[i]))
            return value(text, authority + strlen(starts[i]), " \t\r\n\"'");
    return NULL;
}

static bool takes_password_as_p(const char *program, const char *end)
{
    return begins(program, end, "mysql") || begins(program, end, "mariadb");
}

static void password_among_options(const scan *text, const char *options)
{
    const scan near = { options + MIN(text->end - options, LONGEST_OPTIONS) };
    const char *end = until(&near, options, ";|&\n");
    const char *flag = memmem(options, (size_t)(end - options), " -p", 3);
    const scan rest = { flag ? flag + MIN(text->end - flag, LONGEST_PASSWORD) : NULL, text->found,
                        text->context };
    if (flag)
        value(&rest, flag + 3, " \t\r\n\"'");
}

/* USER:PASSWORD@HOST with no scheme, as curl and Go's MySQL driver take it. The scan does not skip
 * it: grep's FILE:NAME=VALUE looks the same, and that value goes on past the @. */
static void password_before_host(const scan *text, const char *user, const char *colon)
{
    if ((user > text->start && !is_one_of(user[-1], " \t\n\"'=")) ||
        begins(user, text->end, "mailto:") || begins(user, text->end, "npm:"))
        return;
    const char *end = until(text, colon + 1, ":/ \t\r\n\"'");
    const char *at = memrchr(colon, '@', (size_t)(end - colon));
    if (at && !begins(at, text->end, "@sha256:"))
        report(text, colon + 1, at);
}

static bool is_user_flag(const char *word, size_t length)
{
    return (length == 2 && ends(word, length, "-u")) ||
           (*word == '-' && ends(word, length, "-user"));
}

static bool is_secret_flag(const char *word, size_t length)
{
    return *word == '-' && fp_is_secret_name(word, length);
}

static const char *user_password(const scan *text, const char *start, const char *stops)
{
    const char *colon = until(text, start, ": \t\r\n");
    if (colon == text->end || *colon != ':' || begins(colon, text->end, "://"))
        return NULL;
    return report(text, is_token(start, colon) ? start : colon + 1, until(text, colon, stops));
}

/* -uUSER:PASSWORD or --user=USER:PASSWORD */
static const char *joined_password(const scan *text, const char *word, const char *word_end)
{
    const char *user_end = word_end;
    if (is_user_flag(word, (size_t)(word_end - word)) && begins(word_end, text->end, "="))
        user_end = until(text, word_end + 1, ":= \t\r\n");
    else if (!begins(word, word_end, "-u"))
        return NULL;
    return begins(user_end, text->end, ":") ? user_password(text, user_end, " \t\r\n\"'") : NULL;
}

static const char *next_word(const scan *text, const char *word, const char *word_end)
{
    size_t length = (size_t)(word_end - word);
    const char *next = past_gap(text, word_end, " ");
    if (begins(next, text->end, "\\\n"))
        next = past_gap(text, next + 2, " \t");
    if (next == word_end)
        return joined_password(text, word, word_end);
    if (is_secret_flag(word, length) && begins(next, text->end, "--")) {
        value(text, next, " \t\r\n\"'");
        return NULL; /* what looks like its value may be the flag of another secret */
    }
    if (is_secret_flag(word, length) || (length == 6 && ends(word, length, "bearer")))
        return value(text, next, " \t\r\n\"'");
    return is_user_flag(word, length) ? user_password(text, next, " \t\r\n\"'") : NULL;
}

static const char *after_word(const scan *text, const char *word, const char *end)
{
    const char *resume = NULL;
    if (is_token(word, end))
        return report(text, word, end);
    if (*word == '-' || end[-1] == 'N')
        resume = ends(word, (size_t)(end - word), "-----begin") ? private_key(text, end) : NULL;
    if (!resume && begins(end, text->end, "://"))
        resume = url_password(text, end + 3, begins(word, end, "http"));
    if (!resume && begins(end, text->end, "://"))
        resume = webhook_path(text, end + 3);
    if (begins(end, text->end, ":"))
        password_before_host(text, word, end);
    if (takes_password_as_p(word, end))
        password_among_options(text, end);
    if (!resume)
        resume = assignment(text, word, end);
    if (!resume)
        resume = query_credential(text, word, end);
    if (!resume)
        resume = next_word(text, word, end);
    return resume ? resume : end;
}

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '-' || byte == '.';
}

void fp_word_place_pass(fp_word_place *place, const char *word)
{
    const char *slash = word ? strrchr(word, '/') : NULL, *name = slash ? slash + 1 : word;
    place->before = word;
    place->p_is_password |= name && takes_password_as_p(name, name + strlen(name));
}

void fp_find_credentials(const char *text, size_t size, fp_word_place place,
                         fp_credential_found *found, void *context)
{
    const scan whole = { text + size, found, context, text };
    const char *before = place.before;
    if (place.p_is_password && begins(text, whole.end, "-p"))
        report(&whole, text + 2, whole.end);
    if (before && !strchr(before, '=') && is_secret_flag(before, strlen(before)))
        report(&whole, text, whole.end);
    if (before && is_user_flag(before, strlen(before)))
        user_password(&whole, text, "");
    while (text < whole.end) {
        const char *end = text;
        while (end < whole.end && is_word_byte(*end))
            end++;
        text = end == text ? text + 1 : after_word(&whole, text, end);
    }
}
