#include "images/login.h"

#include "base/files.h"

enum {
    LARGEST_FILE = 1 << 20,
    ATTEMPTS = 3,
};

bool fp_image_is_loopback(const char *url)
{
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *host = parsed ? g_uri_get_host(parsed) : NULL;
    return host && !g_uri_get_userinfo(parsed) &&
           (g_str_equal(host, "localhost") || g_str_equal(host, "::1") ||
            (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host)));
}

bool fp_image_may_follow(const fp_image_login *login, const char *url)
{
    return g_str_has_prefix(url, "https://") ||
           (login->is_plain && g_str_has_prefix(url, "http://") && fp_image_is_loopback(url));
}

/* A key is a host, or a URL or repository on it. The longest that covers the image counts. */
static char *find_in_file(const char *path, const fp_image_reference *image)
{
    g_autoptr(GString) text = fp_read_file(AT_FDCWD, path, LARGEST_FILE);
    g_autoptr(json_t) file = text ? json_loadb(text->str, text->len, 0, NULL) : NULL;
    g_autofree char *whole = g_strconcat(image->host, "/", image->repository, NULL);
    const char *key, *found = NULL;
    size_t longest = 0;
    json_t *entry;
    json_object_foreach (json_object_get(file, "auths"), key, entry) {
        const char *scheme_end = strstr(key, "://"), *start = scheme_end ? scheme_end + 3 : key;
        g_autofree char *place = g_strndup(start, strcspn(start, scheme_end ? "/" : ""));
        const char *covered = g_str_equal(place, "index.docker.io") ? "docker.io" : place;
        const char *secret = json_string_value(json_object_get(entry, "auth"));
        if (secret && *secret && strlen(covered) > longest && fp_path_within(whole, covered)) {
            found = secret;
            longest = strlen(covered);
        }
    }
    return g_strdup(found);
}

/* USER:PASSWORD in base64, or NULL. */
static char *find_credentials(const fp_image_login *login)
{
    static const char *const places[][2] = { { "REGISTRY_AUTH_FILE", NULL },
                                             { "XDG_RUNTIME_DIR", "containers/auth.json" },
                                             { "DOCKER_CONFIG", "config.json" },
                                             { "HOME", ".docker/config.json" } };
    char *found = NULL;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(places); i++) {
        const char *start = g_environ_getenv(login->environment, places[i][0]);
        if (!start || *start != '/')
            continue;
        g_autofree char *path = g_build_filename(start, places[i][1], NULL);
        found = find_in_file(path, login->image);
        if (g_str_equal(places[i][0], "DOCKER_CONFIG")) /* It replaces the last. */
            break;
    }
    return found;
}

int fp_image_fail_refused(const fp_image_login *login, fp_error *err)
{
    g_autofree char *credentials = find_credentials(login);
    return fp_fail(err, FP_DENIED,
                   credentials ? "%s refused your credentials, or has no such image; log in again"
                               : "%s has no such image for those who are not logged in; `docker "
                                 "login` stores credentials, unless it hands them to a helper",
                   login->image->host);
}

static char *parameter(const char *challenge, const char *name)
{
    g_autofree char *pattern = g_strdup_printf("[ ,]%s=(?|\"([^\"]*)\"|([^ ,]*))", name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, challenge, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static char *token_url(const fp_image_login *login, const char *challenge, fp_error *err)
{
    g_autofree char *realm = parameter(challenge, "realm");
    g_autofree char *service = parameter(challenge, "service");
    if (!realm || !fp_image_may_follow(login, realm)) {
        fp_error_set(err, FP_DENIED, "%s wants a login at an address that is not https",
                     login->image->host);
        return NULL;
    }
    GString *url = g_string_new(realm);
    g_string_append_printf(url, "%cscope=repository:%s:pull", strchr(realm, '?') ? '&' : '?',
                           login->image->repository);
    if (service)
        g_string_append_uri_escaped(g_string_append(url, "&service="), service, NULL, FALSE);
    return g_string_free(url, FALSE);
}

static char *fetch_token(const fp_image_login *login, const char *challenge, const char *basic,
                         const fp_http_request *like, fp_error *err)
{
    g_autofree char *url = token_url(login, challenge, err);
    g_auto(fp_http_reply) reply = { 0 };
    fp_http_request request = *like;
    request.url = url;
    request.headers = (const char *const[]){ basic, NULL };
    request.write = NULL;
    if (!url || fp_http_send_patiently(NULL, &request, ATTEMPTS, &reply, err) < 0)
        return NULL;
    g_autoptr(json_t) answer = json_loadb(reply.body->str, reply.body->len, 0, NULL);
    const char *token = json_string_value(json_object_get(answer, "token"));
    token = token ? token : json_string_value(json_object_get(answer, "access_token"));
    if (fp_http_succeeded(&reply) && token)
        return g_strconcat("Authorization: Bearer ", token, NULL);
    if (reply.status == 401 || reply.status == 403)
        fp_image_fail_refused(login, err);
    else
        fp_error_set(err, FP_UNAVAILABLE, "the login at %s gave no token (HTTP %ld)",
                     login->image->host, reply.status);
    return NULL;
}

char *fp_image_log_in(const fp_image_login *login, const char *challenge,
                      const fp_http_request *like, fp_error *err)
{
    g_autofree char *credentials = find_credentials(login);
    g_autofree char *basic =
        credentials ? g_strconcat("Authorization: Basic ", credentials, NULL) : NULL;
    if (challenge && g_ascii_strncasecmp(challenge, "Bearer ", strlen("Bearer ")) == 0)
        return fetch_token(login, challenge, basic, like, err);
    if (!basic)
        fp_image_fail_refused(login, err);
    return g_steal_pointer(&basic);
}
