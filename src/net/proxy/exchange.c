#include "net/proxy/exchange.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/io/relay.h"

enum {
    PROMPT_S = 10,
    KEEP_ALIVE_S = 120,
    SILENT_UPLOAD_S = 60,
    SILENT_SERVER_S = 900,
    PARTING_S = 1,
    /* A smaller body is sooner sent together with its head. */
    BULK_BYTES = FP_STREAM_BUFFER,
};

static void expect(fp_passage *passage, double within_s, double silence_s)
{
    passage->patience.deadline = fp_deadline(g_get_monotonic_time(), within_s);
    passage->patience.silence_s = silence_s;
}

void fp_expect_promptly(fp_passage *passage)
{
    expect(passage, PROMPT_S, 0);
}

void fp_expect_progress(fp_passage *passage)
{
    expect(passage, 0, SILENT_SERVER_S);
}

bool fp_exchange_await(fp_passage *passage, fp_stream *client, const fp_peer *peer)
{
    struct pollfd sources[] = { { client->fd, POLLIN }, { peer ? peer->stream->fd : -1, POLLIN } };
    expect(passage, KEEP_ALIVE_S, 0);
    if ((peer && fp_stream_has_input(peer->stream)) ||
        (!fp_stream_has_input(client) &&
         (fp_await(&passage->patience, sources, 2) < 0 || sources[1].revents)))
        return false;
    fp_expect_promptly(passage);
    return fp_stream_buffered(client) > 0 || fp_stream_fill(client) > 0;
}

char *fp_refusal_text(unsigned status, const char *message)
{
    /* Of a refused CONNECT, most clients show no more than the status line. */
    g_autofree char *line = fp_printable(message);
    g_autofree char *body = g_strdup_printf("forkpen: %s\n", line);
    return g_strdup_printf("HTTP/1.1 %u forkpen: %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                           "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                           status, line, strlen(body), body);
}

static unsigned status_for(const fp_error *failure)
{
    switch (failure->code) {
    case FP_INVALID_ARGS:
        return failure->errnum ? HTTP_STATUS_REQUEST_TIMEOUT : HTTP_STATUS_BAD_REQUEST;
    case FP_TOO_LARGE:
        return HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
    case FP_DENIED:
    case FP_APPROVAL_REQUIRED:
        return HTTP_STATUS_FORBIDDEN;
    default:
        return failure->errnum == ETIMEDOUT ? HTTP_STATUS_GATEWAY_TIMEOUT : HTTP_STATUS_BAD_GATEWAY;
    }
}

void fp_exchange_refuse(fp_passage *passage, fp_stream *client, const fp_error *failure)
{
    g_autofree char *text = fp_refusal_text(status_for(failure), failure->message);
    g_string_assign(client->unsent, text);
    expect(passage, PARTING_S, 0);
    if (fp_stream_flush(client) < 0 || (!client->tls && shutdown(client->fd, SHUT_WR) < 0))
        return;
    /* Closing with input unread is a reset, which a client still sending would see first. */
    do
        client->start = client->end;
    while (fp_stream_fill(client) > 0);
}

void fp_exchange_reject(fp_passage *passage, fp_stream *client, const fp_destination *to,
                        const fp_error *failure)
{
    fp_passage_record_failure(passage, to, failure);
    fp_exchange_refuse(passage, client, failure);
}

fp_http *fp_exchange_receive(fp_passage *passage, fp_stream *client)
{
    fp_error err;
    fp_http *request = fp_http_read_request(client, &err);
    if (request) {
        fp_expect_progress(passage);
        return request;
    }
    if (err.errnum == ETIMEDOUT)
        err.code = FP_INVALID_ARGS;
    fp_exchange_reject(passage, client, NULL, &err);
    return NULL;
}

/* The body comes from `peer` if there is one, and else from `from`. */
static int pass_body(fp_stream *from, fp_peer *peer, fp_http *message, fp_stream *to,
                     fp_framing framing)
{
    if (framing == FP_BODY_SIZED && message->unread > BULK_BYTES && !from->tls && !to->tls)
        return fp_relay_exactly(from, to, message->unread);
    if (!fp_stream_has_input(from) && fp_stream_flush(to) < 0)
        return -1;
    g_autoptr(GString) piece = g_string_new(NULL);
    for (int more = 1; more;) {
        more = peer ? fp_peer_read_body(peer, message, piece)
                    : fp_http_read_body(message, from, g_string_truncate(piece, 0));
        if (more < 0)
            return -1;
        fp_http_put_piece(to, piece, framing, !more);
        if (fp_stream_flush(to) < 0)
            return -1;
    }
    return 0;
}

static int send_request(fp_passage *passage, fp_stream *client, fp_peer *peer, fp_http *request)
{
    expect(passage, 0, SILENT_UPLOAD_S);
    if (request->expects_continue && !request->is_old)
        g_string_append(client->unsent, "HTTP/1.1 100 Continue\r\n\r\n");
    fp_http_put_head(peer->stream, request, request->framing, false);
    return fp_stream_flush(client) < 0
               ? -1
               : pass_body(client, NULL, request, peer->stream, request->framing);
}

/* A server that ignores such a body would take it for the start of the next request. */
static bool has_unusual_body(const fp_http *request)
{
    static const char *const methods[] = { "POST", "PUT", "PATCH", NULL };
    return (request->framing == FP_BODY_CHUNKED || request->unread > 0) &&
           !g_strv_contains(methods, request->method);
}

static fp_framing framing_for(const fp_peer *peer, const fp_http *request, const fp_http *response)
{
    if (response->framing == FP_BODY_NONE ||
        (response->framing == FP_BODY_SIZED && !fp_peer_masks(peer, response)))
        return response->framing;
    return request->is_old ? FP_BODY_UNTIL_CLOSE : FP_BODY_CHUNKED;
}

bool fp_exchange(fp_passage *passage, fp_stream *client, fp_peer *peer, fp_http *request)
{
    fp_error err;
    bool goes_on = request->keeps_alive && !request->is_old && !has_unusual_body(request);
    if (send_request(passage, client, peer, request) < 0) {
        /* A server may answer, and leave, before it has read it all. */
        goes_on = false;
        shutdown(peer->stream->fd, SHUT_WR);
        expect(passage, PARTING_S, 0);
    } else {
        fp_expect_progress(passage);
    }
    g_autoptr(fp_http) response = fp_peer_read_response(peer, request->method, &err);
    if (response && response->status == 101 && !request->upgrade) {
        fp_error_set(&err, FP_UNAVAILABLE, "the server switched protocols unasked");
        g_clear_pointer(&response, fp_http_free);
    }
    if (!response) {
        err.code = err.code == FP_TOO_LARGE ? FP_UNAVAILABLE : err.code;
        fp_exchange_reject(passage, client, &peer->to, &err);
        return false;
    }
    fp_framing framing = framing_for(peer, request, response);
    goes_on &= response->keeps_alive;
    fp_http_put_head(client, response, framing, !goes_on);
    if (response->status == 101) {
        fp_relay_tunnel(client, peer->stream);
        return false;
    }
    if (pass_body(peer->stream, peer, response, client, framing) == 0)
        return goes_on;
    fp_stream_abort(client);
    return false;
}
