#include "net/fetch.h"

#include "net/dial.h"
#include "net/secrets/guard.h"

enum {
    LONGEST_URL = 16 << 10,
    MOST_HEADERS = 100,
    LONGEST_HEADER = 16 << 10,
};

void fp_fetched_clear(fp_fetched *fetched)
{
    g_free(fetched->url);
    g_clear_pointer(&fetched->head, fp_http_free);
    if (fetched->body)
        g_string_free(fetched->body, TRUE);
}

int fp_fetch_check_headers(const json_t *headers, fp_error *err)
{
    const char *name;
    json_t *value;
    if (json_object_size(headers) > MOST_HEADERS)
        return fp_fail(err, FP_TOO_LARGE, "there may be %d headers at most", MOST_HEADERS);
    json_object_foreach ((json_t *)headers, name, value) {
        size_t size = json_string_length(value);
        if (strlen(name) + size > LONGEST_HEADER)
            return fp_fail(err, FP_TOO_LARGE, "a header may have %d bytes at most", LONGEST_HEADER);
        if (!fp_http_is_token(name, strlen(name)) ||
            !fp_http_is_field_value(json_string_value(value), size))
            return fp_fail(err, FP_INVALID_ARGS,
                           "the header '%.80s' has a character that HTTP does not allow", name);
        if (fp_http_is_hop_field(name) || g_ascii_strcasecmp(name, "Host") == 0 ||
            g_ascii_strcasecmp(name, "Max-Forwards") == 0)
            return fp_fail(err, FP_INVALID_ARGS, "the header %s cannot be set; leave it out", name);
    }
    return 0;
}

static fp_http *compose(const fp_fetch_request *wanted)
{
    const char *name;
    json_t *value;
    fp_http *request = fp_http_new();
    request->method = wanted->method;
    request->unread = wanted->body_size;
    request->framing = wanted->body || *wanted->method == 'P' ? FP_BODY_SIZED : FP_BODY_NONE;
    json_object_foreach ((json_t *)wanted->headers, name, value)
        fp_http_add(request, name, json_string_value(value));
    if (!fp_http_get(request, "User-Agent"))
        fp_http_add(request, "User-Agent", "forkpen/" FP_VERSION);
    if (!fp_http_get(request, "Accept"))
        fp_http_add(request, "Accept", "*/*");
    return request;
}

static fp_peer *send_request(fp_passage *passage, const fp_fetch_request *wanted, const fp_url *url,
                             fp_error *err)
{
    g_autoptr(fp_http) request = compose(wanted);
    g_autoptr(fp_peer) peer =
        fp_dial(passage, &url->destination, url->is_secure ? FP_DIAL_TUNNEL : FP_DIAL_HTTP, err);
    if (!peer ||
        (url->is_secure && (fp_dial_secure(passage, peer, fp_url_server_name(url), err) < 0 ||
                            fp_secrets_insert(passage, peer, request, err) < 0)))
        return NULL;
    fp_peer_aim(peer, request, url);
    fp_http_put_head(peer->stream, request, request->framing, true);
    g_string_append_len(peer->stream->unsent, wanted->body, (gssize)wanted->body_size);
    /* If this fails, reading tells why: a server may answer before it has read it all. */
    fp_stream_flush(peer->stream);
    return g_steal_pointer(&peer);
}

static int read_body(fp_peer *peer, size_t most_bytes, fp_fetched *fetched, fp_error *err)
{
    g_autoptr(GString) piece = g_string_new(NULL);
    fetched->body = g_string_new(NULL);
    for (int more = 1; more && !fetched->truncated;) {
        if ((more = fp_peer_read_body(peer, fetched->head, piece)) < 0)
            return fp_fail_errno(err, "read the response's body");
        size_t room = most_bytes - fetched->body->len;
        g_string_append_len(fetched->body, piece->str, (gssize)MIN(piece->len, room));
        fetched->truncated = piece->len > room;
    }
    return 0;
}

static bool is_redirect(const fp_http *response)
{
    unsigned status = response->status;
    return ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           fp_http_get(response, "Location");
}

static int follow(fp_fetch_request *request, const fp_url *from, fp_fetched *fetched, fp_error *err)
{
    g_autofree char *next =
        g_uri_resolve_relative(fetched->url, fp_http_get(fetched->head, "Location"),
                               G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    fp_url to;
    if (fp_url_parse(next ? next : "", &to, err) < 0)
        return fp_fail_prefix(err, "%s redirected", from->destination.host);
    unsigned status = fetched->head->status;
    if ((status == 303 && !g_str_equal(request->method, "HEAD")) ||
        (status < 303 && g_str_equal(request->method, "POST"))) {
        request->method = "GET";
        request->body = NULL;
        request->body_size = 0;
    }
    /* Any header may be a credential. */
    if (to.is_secure != from->is_secure || to.destination.port != from->destination.port ||
        !g_str_equal(to.destination.host, from->destination.host))
        request->headers = NULL;
    g_clear_pointer(&fetched->head, fp_http_free);
    g_free(fetched->url);
    fetched->url = g_steal_pointer(&next);
    return 0;
}

int fp_fetch(fp_passage *passage, const fp_fetch_request *request, fp_fetched *fetched,
             fp_error *err)
{
    fp_fetch_request current = *request;
    if (strlen(request->url) > LONGEST_URL)
        return fp_fail(err, FP_TOO_LARGE, "a URL may have %d bytes at most", LONGEST_URL);
    if (fp_fetch_check_headers(request->headers, err) < 0)
        return -1;
    fetched->url = g_strdup(request->url);
    for (unsigned redirects = 0;; redirects++) {
        fp_url url;
        g_autoptr(fp_peer) peer = fp_url_parse(fetched->url, &url, err) < 0
                                      ? NULL
                                      : send_request(passage, &current, &url, err);
        fetched->was_sent |= peer != NULL;
        if (!peer || !(fetched->head = fp_peer_read_response(peer, current.method, err)))
            return -1;
        if (!is_redirect(fetched->head) || redirects == request->most_redirects)
            return read_body(peer, request->most_bytes, fetched, err);
        if (follow(&current, &url, fetched, err) < 0)
            return -1;
    }
}
