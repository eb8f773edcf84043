/* The egress proxy, between a hostile client and a hostile server. */
#include <openssl/ssl.h>

#include "call/protocol.h"
#include "core/dispatch.h"
#include "fronts/inside/calls.h"
#include "fuzz.h"
#include "net/audit.h"
#include "net/dial.h"
#include "net/proxy/serve.h"
#include "net/secrets/authority.h"
#include "net/secrets/vault.h"
#include "stand_in.h"

#define SECRET "s3cr3t/t0ken\""
#define STAND_IN_TEXT "\1"

static const fp_patience patient = { -1, -1, G_MAXINT64 };

static struct {
    const char *server_name;
    GString *response;
    int server; /* its end of the last connection */
    bool is_verified, is_served;
} world;

STAND_IN(fp_peer *, fp_dial, fp_passage *passage, const fp_destination *to,
         G_GNUC_UNUSED fp_dial_purpose purpose, fp_error *err)
{
    MUST(to->port != 0 && *to->host && g_str_is_ascii(to->host));
    if (world.is_served || *to->host == 'x') {
        fp_error_set(err, FP_DENIED, "%s is not allowed", to->host);
        return NULL;
    }
    fp_peer *peer = fp_peer_new(to);
    peer->stream = fp_stream_new(copy_fd(socket_with(bytes_of(world.response), &world.server)),
                                 &passage->patience);
    world.is_served = true;
    return peer;
}

STAND_IN(int, fp_dial_secure, G_GNUC_UNUSED fp_passage *passage, fp_peer *peer, const char *host,
         G_GNUC_UNUSED fp_error *err)
{
    MUST(g_str_equal(host, peer->to.host) ||
         (peer->to.is_address && g_str_equal(host, "localhost")));
    world.is_verified = g_str_equal(peer->to.host, "example.org") || peer->to.is_address;
    return 0;
}

/* One byte stands for the whole handshake, after which the streams stay plain. */
STAND_IN(int, fp_authority_accept, fp_stream *client, G_GNUC_UNUSED const fp_destination *to,
         fp_error *err)
{
    return fp_stream_take(client, 1) ? 0 : fp_fail(err, FP_UNAVAILABLE, "no handshake");
}

STAND_IN(const char *, SSL_get_servername, G_GNUC_UNUSED const SSL *tls,
         G_GNUC_UNUSED const int type)
{
    return *world.server_name ? world.server_name : NULL;
}

STAND_IN(int, fp_vault_load, G_GNUC_UNUSED const char *tenant, const char *name, fp_secret *secret,
         G_GNUC_UNUSED fp_error *err)
{
    *secret = (fp_secret){ g_strdup(name), g_strdup(SECRET),
                           g_strsplit("example.org localhost", " ", 0) };
    return 0;
}

STAND_IN(json_t *, fp_dispatch_text, G_GNUC_UNUSED const fp_caller *caller, const char *tool,
         const char *text, size_t size)
{
    MUST(size <= FP_CALL_MAX_BYTES && text[size] == '\0');
    world.is_served = true;
    return json_pack("{so}", "tool", fp_json_bytes(tool));
}

static int take_row(const fp_net_row *row, G_GNUC_UNUSED fp_error *err)
{
    MUST(row->result || *row->failure->message);
    return 0;
}

static bool holds_secret(fuzz_bytes text)
{
    return memmem(text.data, text.size, SECRET, strlen(SECRET));
}

/* The input is the client's TLS name, what the server says, and what the client says. */
FUZZ(proxy)
{
    int far_end;
    world = (__typeof__(world)){ .server_name = take_text(), .server = -1 };
    world.response = take_string();
    fuzz_bytes request = take_rest();
    fp_audit_set_writer(take_row);
    fp_proxy_set_call_server(fp_serve_inside_call);
    g_autoptr(fp_settings) settings = fp_settings_new_guest("user");
    settings->network.secrets = g_strsplit("KEY", " ", 0);
    g_autoptr(fp_egress) egress = fp_egress_new(&(fp_id){ "" }, settings);
    g_autoptr(fp_passage) passage = fp_passage_begin(egress, "http", true, fuzz_err);
    g_autoptr(fp_stream) client =
        fp_stream_new(copy_fd(socket_with(request, &far_end)), &passage->patience);
    fp_serve_proxy(passage, client, NULL);
    g_autoptr(GString) answer = heard_at(far_end), sent = heard_at(world.server);
    /* The secret goes only to a server that has proved its name, and does not come back. */
    if (holds_secret(bytes_of(sent)) && !memmem(request.data, request.size, "t0ken", 5))
        MUST(world.is_verified && !holds_secret(bytes_of(answer)));
    return world.is_served;
}

SEEDS(proxy)
{
    g_autofree char *pair = g_strconcat("user:", fp_placeholder_of("KEY").text, NULL);
    g_autofree char *basic = g_base64_encode((guchar *)pair, strlen(pair));
    g_autofree char *request = g_strdup_printf(
        "GET https://example.org/ HTTP/1.1\r\nKey: %s\r\nAuthorization: Basic %s\r\n\r\n", pair,
        basic);
    SEED("", "HTTP/1.1 200 " SECRET "\r\nContent-Encoding: identity\r\n\r\n" SECRET, request);
    SEED(
        "example.org",
        "HTTP/1.1 200 OK\r\nEcho: " SECRET "\r\nTransfer-Encoding: chunked\r\n\r\n"
        "3\r\ns3c\r\na\r\nr3t/t0ken\"\r\n0\r\n\r\n",
        "CONNECT example.org:443 HTTP/1.1\r\n\r\n\x16GET /a HTTP/1.1\r\nHost: example.org\r\n\r\n");
    SEED("", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nContent-Length: 13\r\n\r\n" SECRET,
         "POST https://localhost:8443/a?b#c HTTP/1.1\r\nExpect: 100-continue\r\n"
         "Content-Length: 2\r\n\r\nabGET http://[::1]/ HTTP/1.0\r\n\r\n");
    SEED("", "HTTP/1.1 101 Switching\r\nUpgrade: ws\r\nConnection: Upgrade\r\n\r\nframe",
         "GET http://example.org/ HTTP/1.1\r\nUpgrade: ws\r\nConnection: Upgrade\r\n\r\nframe");
    SEED("", "",
         "POST " FP_CALL_PATH "run HTTP/1.1\r\n" FP_CALL_HEADER
         ": 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n");
    SEED_BYTES("\0SSH-2.0\0\5\1\0\5\1\0\3\13example.org\0\26SSH-2.0");
    SEED_BYTES("localhost\0\0\5\2\2\0\5\1\0\1\177\0\0\1\1\273\26GET / HTTP/1.1\r\n\r\n");
    SEED_BYTES("\0\0\5\1\0\5\1\0\3\1x\0\26");
    SEED_BYTES("\0\0\5\1\0\5\1\0\4addresses-are-16\0\26");
}

static void put_message(fp_stream *to, fp_http *message, const GString *body)
{
    message->unread = body->len;
    fp_http_put_head(to, message, message->framing, false);
    fp_http_put_piece(to, body, message->framing, true);
}

/* The first message as it would be passed on, or NULL. Its first `ahead` bytes come by themselves.
 */
static GString *rewrite(fuzz_bytes text, size_t ahead, const char *answers, size_t *left)
{
    int socket = socket_with((fuzz_bytes){ text.data + ahead, text.size - ahead }, NULL);
    g_autoptr(fp_stream) stream = fp_stream_new(copy_fd(socket), &patient);
    g_autoptr(GString) body = g_string_new(NULL);
    memcpy(stream->data, text.data, stream->end = ahead);
    g_autoptr(fp_http) message = answers ? fp_http_read_response(stream, answers, fuzz_err)
                                         : fp_http_read_request(stream, fuzz_err);
    int more = succeeded(message) ? 1 : -1;
    while (more > 0)
        more = fp_http_read_body(message, stream, body);
    if (more < 0)
        return NULL;
    *left = fp_stream_buffered(stream);
    put_message(stream, message, body);
    return g_string_new_len(stream->unsent->str, (gssize)stream->unsent->len);
}

/* What is passed on is exactly one message, which means what the original did. */
FUZZ(http)
{
    const char *answers = (const char *[]){ NULL, "GET", "HEAD" }[take_byte() % 3];
    size_t ahead = take_byte(), left = 0;
    fuzz_bytes text = take_rest();
    g_autoptr(GString) whole = rewrite(text, 0, answers, &left);
    g_autoptr(GString) split = rewrite(text, MIN(ahead, text.size), answers, &left);
    if (!whole || !split || whole->len > FP_STREAM_BUFFER / 2)
        return false;
    MUST(g_string_equal(whole, split));
    g_autoptr(GString) again = rewrite(bytes_of(whole), 0, answers, &left);
    MUST(again ? left == 0 && g_string_equal(again, whole) : fuzz_err->code == FP_TOO_LARGE);
    return again;
}

SEEDS(http)
{
    SEED_BYTES("\0\40POST /a HTTP/1.1\r\nHost: a\r\nFolded: a\r\n b\r\nEmpty:\r\n"
               "Transfer-Encoding: chunked\r\n\r\n1;x=y\r\na\r\n0\r\nTrailer: t\r\n\r\n");
    SEED_BYTES("\1\10HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nab");
    SEED_BYTES("\2\0HTTP/1.0 101 Go\r\nUpgrade: ws\r\nConnection: upgrade\r\n\r\n");
}

static GString *masked(const char *secret, fuzz_bytes rest, uint8_t pace)
{
    g_autoptr(fp_mask) mask = fp_mask_new();
    GString *all = g_string_new(NULL);
    fp_mask_add(mask, secret, STAND_IN_TEXT);
    while (rest.size > 0) {
        fuzz_bytes bytes = next_piece(&rest, pace);
        g_autoptr(GString) piece = g_string_new_len(bytes.data, (gssize)bytes.size);
        fp_mask_apply(mask, piece, rest.size == 0);
        g_string_append_len(all, piece->str, (gssize)piece->len);
    }
    return all;
}

FUZZ(mask)
{
    uint8_t pace = take_byte();
    const char *secret = take_text();
    for (const char *at = secret; *at; at++)
        if (!g_ascii_isprint(*at))
            return false;
    if (strlen(secret) < 8 || strlen(secret) > 200)
        return false;
    fuzz_bytes text = take_rest();
    g_autoptr(GString) whole = masked(secret, text, 0), pieces = masked(secret, text, pace);
    MUST(g_string_equal(whole, pieces));
    MUST(!memmem(whole->str, whole->len, secret, strlen(secret)));
    return strstr(whole->str, STAND_IN_TEXT);
}

SEEDS(mask)
{
    SEED("\3abababab/\"", "ababababab/\" abababab%2F%22\nabababab\\/\\\" YWJhYmFiYWIvIg==");
}

/* `forkpen` inside a sandbox, which hears whatever holds the proxy's port. */
FUZZ(call_answer)
{
    size_t size = 0;
    g_autofree char *body = NULL;
    stand_in_for_server(socket_with(take_rest(), NULL));
    int status = fp_call_request("run", "{}", 2, &body, &size);
    MUST(status < 0 ? !body : body[size] == '\0');
    return status == 200;
}

SEEDS(call_answer)
{
    SEED("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}");
}
