#include "fronts/cluster/forward.h"

#include "base/clock.h"
#include "cluster/documents.h"
#include "cluster/peers.h"
#include "cluster/relay.h"

typedef struct {
    fp_http_route route;
    fp_http_request *request;
    fp_relay *relay;
    fp_error err;
} forwarding;

static bool belongs_to_connection(const char *name)
{
    static const char *const names[] = { "connection", "keep-alive", "transfer-encoding", "expect",
                                         "te",         "date",       "content-length",    NULL };
    g_autofree char *lowered = g_ascii_strdown(name, -1);
    return g_strv_contains(names, lowered);
}

static void add_header(void *builder, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, *value ? ": " : ";", value, NULL);
    if (!belongs_to_connection(name))
        g_strv_builder_add(builder, line);
}

static GStrv headers_of(const fp_http_request *request, const char *more)
{
    g_autoptr(GStrvBuilder) headers = g_strv_builder_new();
    if (more)
        g_strv_builder_add(headers, more);
    fp_http_each_header(request, add_header, headers);
    return g_strv_builder_end(headers);
}

long fp_forward_probe(const fp_http_request *request, const json_t *member, fp_error *err)
{
    g_autoptr(json_t) body = NULL;
    g_auto(GStrv) headers = headers_of(request, FP_PROBE_HEADER ": 1");
    long status = fp_relay_probe(member, request->method, request->target, headers, &body, err);
    const json_t *error = json_object_get(body, "error");
    const char *why = fp_text_in(error ? error : body, "message");
    if (status >= 0)
        fp_error_set(err, status == FP_PEER_NOT_HERE ? FP_CONFLICT : FP_DENIED, "%s",
                     why ? why : "its pod refused the request");
    return status;
}

static bool next(void *context, GString *out)
{
    forwarding *self = context;
    struct pollfd sources[] = { { fp_relay_output(self->relay), POLLIN },
                                { self->request->access.caller.connection, POLLRDHUP } };
    fp_poll_until(sources, G_N_ELEMENTS(sources), G_MAXINT64);
    if (!sources[1].revents && fp_relay_read(self->relay, out))
        return true;
    self->request->stream_failed =
        fp_relay_finish(self->relay, &self->err) < 0 || sources[1].revents;
    return false;
}

static bool is_chunked(const GPtrArray *head)
{
    static const char name[] = "transfer-encoding:";
    for (guint i = 1; i < head->len; i++)
        if (g_ascii_strncasecmp(head->pdata[i], name, strlen(name)) == 0)
            return true;
    return false;
}

static void copy_head(const GPtrArray *head, fp_http_request *request)
{
    const char *code = strchr(head->pdata[0], ' ');
    fp_http_set_status(request, code ? (unsigned)g_ascii_strtoull(code, NULL, 10) : 502);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 1; i < head->len; i++) {
        g_auto(GStrv) parts = g_strsplit(head->pdata[i], ":", 2);
        if (!parts[0] || !parts[1] || belongs_to_connection(parts[0]))
            continue;
        bool is_first = g_hash_table_add(seen, g_ascii_strdown(parts[0], -1));
        (is_first ? fp_http_set_header : fp_http_add_header)(request, parts[0],
                                                             g_strchug(parts[1]));
    }
}

static void answer(fp_http_request *request)
{
    forwarding *self = request->state;
    g_autoptr(GString) body = g_string_new(NULL);
    fp_relay_end_input(self->relay);
    bool goes_on = next(self, body);
    bool is_stream = goes_on && is_chunked(fp_relay_head(self->relay));
    while (goes_on && !is_stream)
        goes_on = next(self, body);
    if (request->stream_failed) {
        fp_error_set(&self->err, FP_UNAVAILABLE, "the pod that was answering broke off");
        (self->route.refuse ? self->route.refuse : fp_http_refuse)(request, 503, &self->err);
        return;
    }
    if (is_stream)
        fp_http_reply_stream(request, NULL, (fp_http_stream){ next, NULL, self });
    else
        fp_http_reply(request, 200, NULL, body->str, body->len);
    copy_head(fp_relay_head(self->relay), request);
}

static void take_body(fp_http_request *request, const char *data, size_t size)
{
    fp_relay_write(((forwarding *)request->state)->relay, data, size);
}

static void release(void *state)
{
    g_autofree forwarding *self = state;
    fp_relay_free(self->relay);
}

int fp_forward(fp_http_request *request, const json_t *member, fp_error *err)
{
    const char *length = fp_http_header(request, "Content-Length");
    int64_t size = length ? g_ascii_strtoll(length, NULL, 10) : 0;
    fp_relay *relay =
        fp_relay_start(member, request->method, request->target, headers_of(request, NULL),
                       fp_http_header(request, "Transfer-Encoding") ? -1 : size, err);
    if (!relay)
        return -1;
    forwarding *self = g_new(forwarding, 1);
    *self = (forwarding){ { .answer = answer,
                            .max_body = request->route->max_body,
                            .take_body = take_body,
                            .refuse = request->route->refuse },
                          request,
                          relay };
    request->route = &self->route;
    request->state = self;
    request->free_state = release;
    return 0;
}
