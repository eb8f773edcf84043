#include "net/proxy/serve.h"

#include "call/protocol.h"
#include "net/dial.h"
#include "net/io/relay.h"
#include "net/proxy/exchange.h"
#include "net/proxy/tunnel.h"
#include "net/secrets/guard.h"

enum {
    SOCKS_VERSION = 5,
    APPROVAL_WAIT_S = 120,
};

static fp_call_server *serve_call;

void fp_proxy_set_call_server(fp_call_server *serve)
{
    serve_call = serve;
}

static void serve_connect(fp_passage *passage, fp_stream *client, const fp_http *request)
{
    fp_error err;
    fp_destination to;
    passage->via = "connect";
    if (fp_destination_parse(request->line->str, 443, &to, &err) < 0) {
        fp_exchange_reject(passage, client, NULL, &err);
        return;
    }
    g_autoptr(fp_peer) peer = fp_dial(passage, &to, FP_DIAL_TUNNEL, &err);
    if (!peer) {
        fp_exchange_refuse(passage, client, &err);
        return;
    }
    g_string_append(client->unsent, "HTTP/1.1 200 Connection established\r\n\r\n");
    fp_tunnel(passage, client, peer);
}

static bool can_reuse(const fp_peer *peer, const fp_destination *to, fp_dial_purpose purpose)
{
    return peer && peer->to.port == to->port && g_str_equal(peer->to.host, to->host) &&
           (purpose == FP_DIAL_HTTP || !peer->is_proxy);
}

/* Some clients send an https URL with no tunnel. They get TLS from here on. */
static int choose_peer(fp_passage *passage, fp_peer **peer, const fp_http *request,
                       const fp_url *url, fp_error *err)
{
    /* An upstream proxy would answer these two methods by quoting its credentials. */
    bool needs_tunnel = url->is_secure || request->upgrade ||
                        fp_http_get(request, "Max-Forwards") ||
                        g_str_equal(request->method, "TRACE");
    fp_dial_purpose purpose = needs_tunnel ? FP_DIAL_TUNNEL : FP_DIAL_HTTP;
    if (can_reuse(*peer, &url->destination, purpose) && !(*peer)->stream->tls == !url->is_secure)
        return 0;
    g_clear_pointer(peer, fp_peer_free);
    if (!(*peer = fp_dial(passage, &url->destination, purpose, err)))
        return -1;
    return url->is_secure ? fp_dial_secure(passage, *peer, fp_url_server_name(url), err) : 0;
}

static bool serve_plain(fp_passage *passage, fp_stream *client, fp_peer **peer, fp_http *request)
{
    fp_error err;
    fp_url url;
    if (fp_url_parse(request->line->str, &url, &err) < 0) {
        fp_exchange_reject(passage, client, NULL, &err);
        return false;
    }
    if (choose_peer(passage, peer, request, &url, &err) < 0) {
        fp_exchange_refuse(passage, client, &err);
        return false;
    }
    fp_peer_aim(*peer, request, &url);
    if (url.is_secure && fp_secrets_insert(passage, *peer, request, &err) < 0) {
        fp_exchange_reject(passage, client, &url.destination, &err);
        return false;
    }
    return fp_exchange(passage, client, *peer, request);
}

static void serve_http(fp_passage *passage, fp_stream *client)
{
    g_autoptr(fp_peer) peer = NULL;
    do {
        g_autoptr(fp_http) request = fp_exchange_receive(passage, client);
        if (request && g_str_equal(request->method, "CONNECT")) {
            g_clear_pointer(&peer, fp_peer_free);
            serve_connect(passage, client, request);
            return;
        }
        if (request && serve_call && g_str_has_prefix(request->line->str, FP_CALL_PATH)) {
            serve_call(passage, client, request);
            return;
        }
        if (!request || !serve_plain(passage, client, &peer, request))
            return;
    } while (fp_exchange_await(passage, client, peer));
}

void fp_serve_proxy(fp_passage *passage, fp_stream *client,
                    G_GNUC_UNUSED const fp_destination *unused)
{
    passage->approval_wait_s = APPROVAL_WAIT_S;
    fp_expect_promptly(passage);
    if (fp_stream_fill(client) <= 0)
        return;
    if (client->data[client->start] == SOCKS_VERSION)
        fp_serve_socks(passage, client);
    else
        serve_http(passage, client);
}

void fp_serve_forwarded(fp_passage *passage, fp_stream *client, const fp_destination *to)
{
    fp_error err;
    g_autoptr(fp_peer) peer = fp_dial(passage, to, FP_DIAL_FORWARDED, &err);
    if (peer)
        fp_tunnel(passage, client, peer);
    else
        fp_stream_abort(client);
}

void fp_serve_published(fp_passage *passage, fp_stream *client, const fp_destination *to)
{
    fp_error err;
    g_autoptr(fp_stream) server =
        fp_inside_connect(fp_egress_inside(passage->egress), to, &passage->patience);
    if (!server) {
        fp_error_set_errno(&err, "connect to the sandbox's port %u", to->port);
        fp_passage_record_failure(passage, to, &err);
    }
    if (server && fp_passage_record(passage, to, json_pack("{sb}", "inside", true), &err) == 0)
        fp_relay_tunnel(client, server);
    else
        fp_stream_abort(client);
}
