#include "base/http_client.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/stopping.h"

enum {
    CONNECT_S = 10,
    NEAR_CONNECT_S = 3,
    LONGEST_PAUSE_S = 60,
    MOST_HEADERS = 256,
};

struct fp_http_client {
    CURL *curl;
};

typedef struct {
    const fp_http_request *request;
    fp_http_reply *reply;
    CURL *curl;
    bool is_too_large, has_connected, was_not_resent;
} exchange;

fp_http_client *fp_http_client_new(void)
{
    fp_http_client *client = g_new0(fp_http_client, 1);
    client->curl = curl_easy_init();
    return client;
}

void fp_http_client_free(fp_http_client *client)
{
    curl_easy_cleanup(client->curl);
    g_free(client);
}

void fp_http_reply_clear(fp_http_reply *reply)
{
    g_clear_pointer(&reply->headers, g_hash_table_unref);
    if (reply->body)
        g_string_free(reply->body, TRUE);
    *reply = (fp_http_reply){ 0 };
}

static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    exchange *talk = context;
    const fp_http_request *request = talk->request;
    size *= count;
    curl_easy_getinfo(talk->curl, CURLINFO_RESPONSE_CODE, &talk->reply->status);
    if (request->write && fp_http_succeeded(talk->reply))
        return request->write(request->context, data, size) ? size : 0;
    talk->is_too_large =
        talk->reply->body->len + size > (request->max_reply ? request->max_reply : 64 << 20);
    if (talk->is_too_large)
        return 0;
    g_string_append_len(talk->reply->body, data, (gssize)size);
    return size;
}

static size_t take_header(char *line, size_t size, size_t count, void *context)
{
    GHashTable *headers = ((exchange *)context)->reply->headers;
    const fp_http_request *request = ((exchange *)context)->request;
    if (request->header)
        request->header(request->context, line, size * count);
    const char *colon = memchr(line, ':', size * count);
    if (colon && g_hash_table_size(headers) < MOST_HEADERS) {
        char *value = g_strndup(colon + 1, size * count - (size_t)(colon + 1 - line));
        g_hash_table_replace(headers, g_ascii_strdown(line, colon - line), g_strstrip(value));
    }
    return size * count;
}

static size_t give_body(char *buffer, size_t size, size_t count, void *context)
{
    const fp_http_request *request = ((exchange *)context)->request;
    ssize_t got = request->read(request->context, buffer, size * count);
    return got < 0 ? CURL_READFUNC_ABORT : (size_t)got;
}

static bool is_cancelled(const fp_http_request *request)
{
    return request->is_cancelled && request->is_cancelled(request->context);
}

static int check_cancelled(void *context, G_GNUC_UNUSED curl_off_t to_get,
                           G_GNUC_UNUSED curl_off_t got, G_GNUC_UNUSED curl_off_t to_send,
                           G_GNUC_UNUSED curl_off_t sent)
{
    return is_cancelled(((exchange *)context)->request);
}

/* If a reused connection drops before any answer, libcurl sends the request again on a new one. */
static int before_sending(void *context, G_GNUC_UNUSED char *far_address,
                          G_GNUC_UNUSED char *near_address, G_GNUC_UNUSED int far_port,
                          G_GNUC_UNUSED int near_port)
{
    exchange *talk = context;
    talk->was_not_resent = talk->has_connected && g_strcmp0(talk->request->method, "POST") == 0;
    talk->has_connected = true;
    return talk->was_not_resent ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* The curl program reads these variables, but the library does not. */
static void set_authorities(CURL *curl)
{
    const char *file = g_getenv("SSL_CERT_FILE"), *folders = g_getenv("SSL_CERT_DIR");
    if (file && *file == '/') {
        curl_easy_setopt(curl, CURLOPT_CAINFO, file);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, file);
    }
    if (folders && *folders == '/') {
        curl_easy_setopt(curl, CURLOPT_CAPATH, folders);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, folders);
    }
}

static void set_pin(CURL *curl, const char *key)
{
    curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, key);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)NEAR_CONNECT_S);
    /* It may vanish while a long call says nothing. */
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, (long)NEAR_CONNECT_S);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, (long)NEAR_CONNECT_S);
}

/* libcurl's own would be inherited by a program that the server starts. */
static curl_socket_t open_socket(void *context, G_GNUC_UNUSED curlsocktype purpose,
                                 struct curl_sockaddr *to)
{
    const fp_http_request *request = context;
    if (request->may_connect && !request->may_connect(&to->addr))
        return CURL_SOCKET_BAD;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

static void set_route(CURL *curl, const fp_http_request *request)
{
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, request);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, request->unix_socket);
    if (request->unix_socket || request->may_connect)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "forkpen/" FP_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout_s * 1000));
    if (request->pinned_key)
        set_pin(curl, request->pinned_key);
    else
        set_authorities(curl);
    if (request->stall_s > 0) {
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, MAX((long)request->stall_s, 1L));
    }
}

static void set_body(exchange *talk, const char *json)
{
    const fp_http_request *request = talk->request;
    const char *method = request->method ? request->method : "GET";
    CURL *curl = talk->curl;
    if (request->read) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body);
        curl_easy_setopt(curl, CURLOPT_READDATA, talk);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body_size);
    } else if (json || request->body || *method == 'P') {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                         json ? (curl_off_t)strlen(json) : request->body_size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         json            ? json
                         : request->body ? request->body
                                         : "");
    }
    if (g_str_equal(method, "HEAD"))
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
}

static int list_headers(const fp_http_request *request, struct curl_slist **list, fp_error *err)
{
    bool has_type = false;
    for (const char *const *header = request->headers; header && *header; header++) {
        if (strpbrk(*header, "\r\n"))
            return fp_fail(err, FP_INVALID_ARGS, "the %.*s header for %s holds a line break",
                           (int)strcspn(*header, ":\r\n"), *header, request->service);
        has_type |= g_ascii_strncasecmp(*header, "content-type:", 13) == 0;
        *list = curl_slist_append(*list, *header);
    }
    /* With no value, these keep libcurl from adding its own. */
    if (!has_type)
        *list = curl_slist_append(*list, request->json ? "Content-Type: application/json"
                                                       : "Content-Type:");
    *list = curl_slist_append(*list, "Expect:");
    return 0;
}

static int explain(const exchange *talk, CURLcode code, fp_error *err)
{
    const char *service = talk->request->service;
    long system_error = 0, sent = 0;
    curl_easy_getinfo(talk->curl, CURLINFO_OS_ERRNO, &system_error);
    curl_easy_getinfo(talk->curl, CURLINFO_REQUEST_SIZE, &sent);
    /* That size counts a proxy's CONNECT too. */
    talk->reply->may_have_arrived = talk->has_connected && sent > 0;
    if (talk->was_not_resent)
        return fp_fail(err, FP_UNAVAILABLE, "the connection to %s was dropped", service);
    if (talk->is_too_large)
        return fp_fail(err, FP_TOO_LARGE, "the answer from %s is too large", service);
    if (code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_WRITE_ERROR)
        return fp_fail(err, FP_INTERRUPTED, "the request to %s was given up", service);
    if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
        return fp_fail(err, FP_INVALID_ARGS, "the address of %s is not an http or https URL",
                       service);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return fp_fail(
            err, FP_UNAVAILABLE,
            "cannot reach %s: its certificate is not trusted; check the server's SSL_CERT_FILE",
            service);
    const char *cause = system_error && code == CURLE_COULDNT_CONNECT
                            ? g_strerror((int)system_error)
                            : curl_easy_strerror(code);
    if (!talk->reply->may_have_arrived)
        return fp_fail(err, FP_UNAVAILABLE, "cannot reach %s: %s", service, cause);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return fp_fail(err, FP_UNAVAILABLE, "%s did not answer in time", service);
    return fp_fail(err, FP_UNAVAILABLE, "the connection to %s was dropped: %s", service, cause);
}

int fp_http_send(fp_http_client *client, const fp_http_request *request, fp_http_reply *reply,
                 fp_error *err)
{
    g_autoptr(fp_http_client) own = client ? NULL : fp_http_client_new();
    g_autofree char *json =
        request->json ? fp_json_text((json_t *)request->json, JSON_COMPACT) : NULL;
    exchange talk = { request, reply, (client ? client : own)->curl };
    CURL *curl = talk.curl;
    fp_http_reply_clear(reply);
    reply->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    reply->body = g_string_new(NULL);

    struct curl_slist *headers = NULL;
    int status = list_headers(request, &headers, err);
    if (status == 0) {
        curl_easy_reset(curl);
        set_route(curl, request);
        set_body(&talk, json);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, &talk);
        curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
        curl_easy_setopt(curl, CURLOPT_HEADERDATA, &talk);
        curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, before_sending);
        curl_easy_setopt(curl, CURLOPT_PREREQDATA, &talk);
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &talk);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
        CURLcode code = curl_easy_perform(curl);
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
        status = code == CURLE_OK ? 0 : explain(&talk, code, err);
    }
    curl_slist_free_all(headers);
    return status;
}

double fp_http_retry_after(const fp_http_reply *reply)
{
    const char *asked = g_hash_table_lookup(reply->headers, "retry-after");
    if (!asked)
        return 0;
    double seconds = g_ascii_isdigit(*asked) ? g_ascii_strtod(asked, NULL)
                                             : difftime(curl_getdate(asked, NULL), time(NULL));
    return MAX(seconds, 0);
}

bool fp_http_wait(const fp_http_request *request, double seconds)
{
    struct pollfd leaving = { fp_stopping_fd(), POLLIN };
    gint64 end = fp_deadline(g_get_monotonic_time(), seconds);
    for (gint64 now; (now = g_get_monotonic_time()) < end;)
        if (is_cancelled(request) ||
            fp_poll_until(&leaving, 1, MIN(end, fp_deadline(now, 0.2))) > 0)
            return false;
    return true;
}

bool fp_http_pause(const fp_http_request *request, unsigned attempt, const fp_http_reply *reply)
{
    double seconds = fp_http_retry_after(reply);
    if (seconds == 0)
        seconds = 0.25 * (1U << MIN(attempt - 1, 8U)) * g_random_double_range(0.75, 1.25);
    return fp_http_wait(request, MIN(seconds, LONGEST_PAUSE_S));
}

int fp_http_send_patiently(fp_http_client *client, const fp_http_request *request,
                           unsigned attempts, fp_http_reply *reply, fp_error *err)
{
    for (unsigned attempt = 1;; attempt++) {
        int status = fp_http_send(client, request, reply, err);
        bool may_pass = status < 0 ? err->code == FP_UNAVAILABLE : fp_http_may_pass(reply->status);
        if (!may_pass || attempt >= attempts || !fp_http_pause(request, attempt, reply))
            return status;
    }
}
