#include "images/login.h"

enum {
    ATTEMPTS = 3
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

int fp_image_fail_refused(const fp_image_login *login, fp_error *err)
{
    const fp_image_credentials *found = &login->credentials;
    const char *host = login->image->host;
    if (fp_image_can_log_in(found))
        return fp_fail(err, FP_DENIED,
                       "%s refused your credentials, or has no such image; log in again", host);
    return fp_fail(err, FP_DENIED, "%s has no such image for those who are not logged in; %.100s%s",
                   host, found->failed_helper ? found->failed_helper : "use `docker login`",
                   found->failed_helper ? " failed, or is not on PATH" : "");
}

static char *parameter(const char *challenge, const char *name)
{
    g_autofree char *pattern = g_strdup_printf("[ ,]%s=(?|\"([^\"]*)\"|([^ ,]*))", name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, challenge, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static void add_member(GString *form, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(form, "%s%s=", form->len ? "&" : "", name);
    g_string_append_uri_escaped(form, value, ":/", FALSE);
}

/* A registry may have a name of its own for what is wanted, which it gives in the challenge. */
static GString *describe_wish(const fp_image_login *login, const char *challenge)
{
    const char *refresh_token = login->credentials.refresh_token;
    g_autofree char *service = parameter(challenge, "service");
    g_autofree char *scope = parameter(challenge, "scope");
    g_autofree char *usual = g_strdup_printf("repository:%s:pull", login->image->repository);
    GString *form = g_string_new(NULL);
    /* Several are one member of a form, and a member each in a query. */
    g_auto(GStrv) scopes = g_strsplit(scope && *scope ? scope : usual, " ", refresh_token ? 1 : -1);
    for (char **each = scopes; *each; each++)
        add_member(form, "scope", *each);
    add_member(form, "service", service);
    if (refresh_token) {
        add_member(form, "client_id", "forkpen");
        add_member(form, "grant_type", "refresh_token");
        add_member(form, "refresh_token", refresh_token);
    }
    return form;
}

static int ask_for_token(const fp_image_login *login, const char *challenge, const char *basic,
                         fp_http_request request, fp_http_reply *reply, fp_error *err)
{
    g_autofree char *realm = parameter(challenge, "realm");
    if (!realm || !fp_image_may_follow(login, realm))
        return fp_fail(err, FP_DENIED, "%s wants a login at an address that is not https",
                       login->image->host);
    bool posts = login->credentials.refresh_token;
    g_autoptr(GString) wish = describe_wish(login, challenge);
    g_autofree char *url = g_strconcat(realm,
                                       posts                ? NULL
                                       : strchr(realm, '?') ? "&"
                                                            : "?",
                                       wish->str, NULL);
    request.url = url;
    request.headers =
        (const char *const[]){ posts ? "Content-Type: application/x-www-form-urlencoded" : basic,
                               NULL };
    request.write = NULL;
    if (posts) {
        request.method = "POST";
        request.body = wish->str;
        request.body_size = (int64_t)wish->len;
    }
    return fp_http_send_patiently(NULL, &request, ATTEMPTS, reply, err);
}

static char *fetch_token(const fp_image_login *login, const char *challenge, const char *basic,
                         const fp_http_request *like, fp_error *err)
{
    g_auto(fp_http_reply) reply = { 0 };
    if (ask_for_token(login, challenge, basic, *like, &reply, err) < 0)
        return NULL;
    g_autoptr(json_t) answer = json_loadb(reply.body->str, reply.body->len, 0, NULL);
    const char *token = json_string_value(json_object_get(answer, "token"));
    token = token && *token ? token : json_string_value(json_object_get(answer, "access_token"));
    if (fp_http_succeeded(&reply) && token)
        return g_strconcat("Authorization: Bearer ", token, NULL);
    if (reply.status == 401 || reply.status == 403)
        fp_image_fail_refused(login, err);
    else
        fp_error_set(err, FP_UNAVAILABLE, "the login at %s gave no token (HTTP %ld)",
                     login->image->host, reply.status);
    return NULL;
}

char *fp_image_log_in(fp_image_login *login, const char *challenge, const fp_http_request *like,
                      fp_error *err)
{
    fp_image_credentials_clear(&login->credentials);
    login->credentials = fp_image_credentials_find(login->image, login->environment);
    const char *credentials = login->credentials.basic;
    g_autofree char *basic =
        credentials ? g_strconcat("Authorization: Basic ", credentials, NULL) : NULL;
    if (challenge && g_ascii_strncasecmp(challenge, "Bearer ", strlen("Bearer ")) == 0)
        return fetch_token(login, challenge, basic, like, err);
    if (!basic)
        fp_image_fail_refused(login, err);
    return g_steal_pointer(&basic);
}
