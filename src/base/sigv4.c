#include "base/sigv4.h"

#include <stdbool.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

typedef struct {
    char *name, *value;
} pair;

/* A request on its way to the canonical form. */
typedef struct {
    const fp_sigv4_signer *signer;
    char *path, *scope;
    GArray *query, *headers; /* of pair */
    char time[sizeof "20000101T000000Z"];
} draft;

static void pair_clear(void *entry)
{
    g_free(((pair *)entry)->name);
    g_free(((pair *)entry)->value);
}

static void draft_clear(draft *work)
{
    g_free(work->path);
    g_free(work->scope);
    g_clear_pointer(&work->query, g_array_unref);
    g_clear_pointer(&work->headers, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(draft, draft_clear)

static GArray *pairs_new(void)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(pair));
    g_array_set_clear_func(pairs, pair_clear);
    return pairs;
}

static int compare_pairs(const void *left, const void *right)
{
    const pair *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

char *fp_sigv4_escape(const char *text, gboolean is_path)
{
    return g_uri_escape_string(text, is_path ? "/" : NULL, FALSE);
}

static void add_header(draft *work, const char *name, const char *value)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(value));
    GString *squeezed = g_string_new(NULL);
    for (const char *at = trimmed; *at; at++)
        if (!g_ascii_isspace(at[0]) || !g_ascii_isspace(at[1]))
            g_string_append_c(squeezed, g_ascii_isspace(*at) ? ' ' : *at);
    pair entry = { g_ascii_strdown(name, -1), g_string_free(squeezed, FALSE) };
    g_array_append_val(work->headers, entry);
}

static void add_query(draft *work, const char *name, const char *value)
{
    pair entry = { fp_sigv4_escape(name, FALSE), fp_sigv4_escape(value, FALSE) };
    g_array_append_val(work->query, entry);
}

static void read_query(draft *work, const char *query)
{
    g_auto(GStrv) members = g_strsplit(query, "&", -1);
    for (char **member = members; *member; member++) {
        const char *end = strchrnul(*member, '=');
        pair entry = { g_strndup(*member, (size_t)(end - *member)), g_strdup(*end ? end + 1 : "") };
        g_array_append_val(work->query, entry);
    }
}

static bool is_s3(const fp_sigv4_signer *signer)
{
    return strcmp(signer->service, "s3") == 0;
}

/* GUri would normalise the escapes, and what is signed must be what is sent. */
static bool read_url(draft *work, const char *url)
{
    bool is_secure = g_str_has_prefix(url, "https://");
    if (!is_secure && !g_str_has_prefix(url, "http://"))
        return false;
    const char *host = strstr(url, "//") + 2, *path = host + strcspn(host, "/?");
    const char *query = strchrnul(path, '?');
    g_autofree char *authority = g_strndup(host, (size_t)(path - host));
    if (g_str_has_suffix(authority, is_secure ? ":443" : ":80"))
        *strrchr(authority, ':') = '\0';
    add_header(work, "host", authority);
    g_autofree char *sent = path < query ? g_strndup(path, (size_t)(query - path)) : g_strdup("/");
    work->path = is_s3(work->signer) ? g_steal_pointer(&sent) : fp_sigv4_escape(sent, TRUE);
    if (*query)
        read_query(work, query + 1);
    return *authority != '\0';
}

static bool begin(draft *work, const fp_sigv4_signer *signer, const fp_sigv4_request *request)
{
    *work = (draft){ signer, .query = pairs_new(), .headers = pairs_new() };
    time_t when = request->time ? request->time : time(NULL);
    struct tm parts;
    strftime(work->time, sizeof work->time, "%Y%m%dT%H%M%SZ", gmtime_r(&when, &parts));
    work->scope =
        g_strdup_printf("%.8s/%s/%s/aws4_request", work->time, signer->region, signer->service);
    for (const char *const *header = request->headers; header && *header; header++) {
        const char *end = strchrnul(*header, ':');
        g_autofree char *name = g_strndup(*header, (size_t)(end - *header));
        add_header(work, name, *end ? end + 1 : "");
    }
    return read_url(work, request->url);
}

/* Sorts them. Without `between`, only the names are written. */
static char *join(GArray *pairs, const char *between, const char *separator)
{
    GString *text = g_string_new(NULL);
    g_array_sort(pairs, compare_pairs);
    for (guint i = 0; i < pairs->len; i++) {
        const pair *entry = &g_array_index(pairs, pair, i);
        g_string_append_printf(text, "%s%s", i ? separator : "", entry->name);
        if (between)
            g_string_append_printf(text, "%s%s", between, entry->value);
    }
    return g_string_free(text, FALSE);
}

/* Each part of the scope is signed with the key that the part before it gave. */
static char *sign_text(const draft *work, const char *text)
{
    g_autofree char *first = g_strconcat("AWS4", work->signer->secret_key, NULL);
    g_auto(GStrv) parts = g_strsplit(work->scope, "/", -1);
    guint8 digest[32];
    const guint8 *key = (guint8 *)first;
    gsize size = strlen(first);
    for (char **part = parts; *part; part++, key = digest) {
        g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, size);
        g_hmac_update(hmac, (guint8 *)*part, -1);
        size = sizeof digest;
        g_hmac_get_digest(hmac, digest, &size);
    }
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, size, text, -1);
}

static char *signature_of(draft *work, const char *method, const char *body_hash)
{
    g_autofree char *query = join(work->query, "=", "&");
    g_autofree char *headers = join(work->headers, ":", "\n");
    g_autofree char *names = join(work->headers, NULL, ";");
    g_autofree char *canonical =
        g_strjoin("\n", method, work->path, query, headers, "", names, body_hash, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, canonical, -1);
    g_autofree char *text = g_strjoin("\n", ALGORITHM, work->time, work->scope, hash, NULL);
    return sign_text(work, text);
}

static char *hash_body(const fp_sigv4_request *request)
{
    return request->body_hash
               ? g_strdup(request->body_hash)
               : g_compute_checksum_for_data(G_CHECKSUM_SHA256, request->body, request->body_size);
}

GStrv fp_sigv4_sign(const fp_sigv4_signer *signer, const fp_sigv4_request *request)
{
    g_auto(draft) work = { 0 };
    if (!begin(&work, signer, request))
        return NULL;
    g_autofree char *body_hash = hash_body(request);
    add_header(&work, "x-amz-date", work.time);
    if (is_s3(signer))
        add_header(&work, "x-amz-content-sha256", body_hash);
    if (signer->session_token)
        add_header(&work, "x-amz-security-token", signer->session_token);
    g_autofree char *signature = signature_of(&work, request->method, body_hash);
    g_autofree char *names = join(work.headers, NULL, ";");
    g_autofree char *lines = join(work.headers, ": ", "\n");
    g_autofree char *all = g_strdup_printf("%s\nauthorization: " ALGORITHM
                                           " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                           lines, signer->access_key, work.scope, names, signature);
    return g_strsplit(all, "\n", -1);
}

char *fp_sigv4_presign(const fp_sigv4_signer *signer, const fp_sigv4_request *request,
                       unsigned lifetime_s)
{
    g_auto(draft) work = { 0 };
    if (!begin(&work, signer, request))
        return NULL;
    g_autofree char *credential = g_strconcat(signer->access_key, "/", work.scope, NULL);
    g_autofree char *lifetime = g_strdup_printf("%u", lifetime_s);
    g_autofree char *names = join(work.headers, NULL, ";");
    add_query(&work, "X-Amz-Algorithm", ALGORITHM);
    add_query(&work, "X-Amz-Credential", credential);
    add_query(&work, "X-Amz-Date", work.time);
    add_query(&work, "X-Amz-Expires", lifetime);
    add_query(&work, "X-Amz-SignedHeaders", names);
    if (signer->session_token)
        add_query(&work, "X-Amz-Security-Token", signer->session_token);
    g_autofree char *body_hash = is_s3(signer) ? g_strdup(FP_SIGV4_UNSIGNED) : hash_body(request);
    g_autofree char *signature = signature_of(&work, request->method, body_hash);
    g_autofree char *query = join(work.query, "=", "&");
    return g_strdup_printf("%.*s?%s&X-Amz-Signature=%s", (int)strcspn(request->url, "?"),
                           request->url, query, signature);
}
