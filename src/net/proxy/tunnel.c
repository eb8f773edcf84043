#include "net/proxy/tunnel.h"

#include <openssl/ssl.h>
#include <sys/socket.h>

#include "net/dial.h"
#include "net/io/relay.h"
#include "net/proxy/exchange.h"
#include "net/secrets/authority.h"
#include "net/secrets/guard.h"

/* Anything else, such as ssh, passes untouched and so gets no secret. */
static bool starts_tls(fp_passage *passage, fp_stream *client, const fp_peer *peer)
{
    struct pollfd sources[] = { { client->fd, POLLIN }, { peer->stream->fd, POLLIN } };
    if (fp_stream_buffered(client) > 0)
        return client->data[client->start] == SSL3_RT_HANDSHAKE;
    /* Staying silent must not be a way around the proxy's reading. */
    if (fp_stream_buffered(peer->stream) == 0 && fp_await(&passage->patience, sources, 2) < 0)
        return true;
    char first = 0;
    recv(client->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT);
    return first == SSL3_RT_HANDSHAKE;
}

static bool names(const char *text, uint16_t default_port, const fp_destination *to)
{
    fp_error ignored;
    fp_destination named;
    return text && fp_destination_parse(text, default_port, &named, &ignored) == 0 &&
           g_str_equal(named.host, to->host) && named.port == to->port;
}

static int refuse_other_name(const fp_destination *to, const char *what, fp_error *err)
{
    return fp_fail(err, FP_DENIED, "a secret is bound to %s, so %s must name just that",
                   fp_destination_format(to).text, what);
}

/* The name that the server must prove, if the client asked for the right one. */
static char *agreed_name(const fp_stream *client, const fp_destination *to)
{
    const char *asked = SSL_get_servername(client->tls, TLSEXT_NAMETYPE_host_name);
    if (!names(asked, to->port, to))
        return !asked && to->is_address ? g_strdup(to->host) : NULL;
    bool by_name = to->is_address && g_ascii_strcasecmp(asked, "localhost") == 0;
    return g_strdup(by_name ? "localhost" : to->host);
}

static int prepare(fp_passage *passage, fp_peer *peer, fp_http *request, fp_error *err)
{
    if (fp_http_count(request, "Host") != 1 || !names(fp_http_get(request, "Host"), 443, &peer->to))
        return refuse_other_name(&peer->to, "the Host header", err);
    /* A whole URL as the target would override Host. */
    if (*request->line->str != '/' || g_str_equal(request->method, "CONNECT"))
        return fp_fail(err, FP_INVALID_ARGS, "the request's target must be a path");
    return fp_secrets_insert(passage, peer, request, err);
}

static void serve_requests(fp_passage *passage, fp_stream *client, fp_peer *peer)
{
    fp_error err;
    /* Until the first answer, the server's session tickets would look like its leaving. */
    for (const fp_peer *idle = NULL; fp_exchange_await(passage, client, idle); idle = peer) {
        g_autoptr(fp_http) request = fp_exchange_receive(passage, client);
        if (!request)
            return;
        if (prepare(passage, peer, request, &err) < 0) {
            fp_exchange_reject(passage, client, &peer->to, &err);
            return;
        }
        if (!fp_exchange(passage, client, peer, request))
            return;
    }
}

static void intercept(fp_passage *passage, fp_stream *client, fp_peer *peer)
{
    fp_error err;
    fp_expect_promptly(passage);
    if (fp_authority_accept(client, &peer->to, &err) < 0) {
        fp_passage_record_failure(passage, &peer->to, &err);
        return;
    }
    g_autofree char *name = agreed_name(client, &peer->to);
    fp_expect_promptly(passage);
    if (!name) {
        refuse_other_name(&peer->to, "the TLS server name", &err);
        fp_exchange_reject(passage, client, &peer->to, &err);
    } else if (fp_dial_secure(passage, peer, name, &err) < 0) {
        fp_exchange_refuse(passage, client, &err);
    } else {
        serve_requests(passage, client, peer);
    }
}

void fp_tunnel(fp_passage *passage, fp_stream *client, fp_peer *peer)
{
    fp_error err;
    fp_expect_progress(passage);
    int concerned = fp_secrets_concern(passage, peer, &err);
    if (concerned < 0)
        fp_passage_record_failure(passage, &peer->to, &err);
    if (concerned < 0 || fp_stream_flush(client) < 0)
        fp_stream_abort(client);
    else if (concerned && starts_tls(passage, client, peer))
        intercept(passage, client, peer);
    else
        fp_relay_tunnel(client, peer->stream);
}
