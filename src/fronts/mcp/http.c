/*
 * Each POST is a peer of its own. A session's id holds all that the handshake settled, so the
 * server keeps nothing between requests.
 */
#include "fronts/mcp/http.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/units.h"
#include "fronts/mcp/peer.h"

#define SESSION_HEADER "Mcp-Session-Id"
#define VERSION_HEADER "MCP-Protocol-Version"
#define ELICITS "-elicits"

typedef struct {
    fp_mcp_peer peer; /* first, so that its method can find the rest */
    fp_access access; /* its own, because a stream can outlive the request's */
    char *sandbox;
    int socket, closing;
    bool is_stateless;

    /* Guarded by the peer's lock. */
    GQueue outbox; /* of text */
    bool has_response;
    json_int_t error_code;
} exchange;

static void post(fp_mcp_peer *peer, const char *text, const json_t *response)
{
    exchange *self = (exchange *)peer;
    g_queue_push_tail(&self->outbox, g_strdup(text));
    self->has_response |= response != NULL;
    self->error_code =
        json_integer_value(json_object_get(json_object_get(response, "error"), "code"));
    eventfd_write(peer->bell, 1);
}

static char *take_message(exchange *self, bool *is_last)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->peer.lock);
    char *text = g_queue_pop_head(&self->outbox);
    *is_last = self->outbox.length == 0 && (self->has_response || self->peer.calls.length == 0);
    return text;
}

/* Waits a tick at most. Only for a stateless client is hanging up a cancellation. */
static bool is_still_wanted(const exchange *self)
{
    struct pollfd sources[] = { { self->peer.bell, POLLIN },
                                { self->closing, POLLIN },
                                { self->is_stateless ? self->socket : -1, POLLRDHUP } };
    fp_poll_until(sources, G_N_ELEMENTS(sources),
                  g_get_monotonic_time() + FP_MCP_PROGRESS_INTERVAL_US);
    eventfd_read(self->peer.bell, &(eventfd_t){ 0 });
    return !sources[1].revents && !sources[2].revents;
}

static bool next_event(void *context, GString *out)
{
    exchange *self = context;
    bool is_last;
    fp_mcp_peer_tick(&self->peer);
    g_autofree char *text = take_message(self, &is_last);
    if (text)
        g_string_append_printf(out, "data: %s\n\n", text);
    if (text || is_last)
        return !is_last;
    g_string_append(out, ":\n\n");
    return is_still_wanted(self);
}

static void release(void *context)
{
    exchange *self = context;
    fp_mcp_peer_stop_asking(&self->peer);
    while (!self->is_stateless && fp_mcp_peer_tick(&self->peer) && is_still_wanted(self))
        ;
    fp_mcp_peer_close(&self->peer);
    g_queue_clear_full(&self->outbox, g_free);
    fp_access_clear(&self->access);
    g_free(self->sandbox);
    g_free(self);
}

/* A model makes the calls, whoever's the token is. Only an operator's may also answer for them. */
static int offer_service(exchange *self, const fp_http_request *request, fp_error *err)
{
    fp_mcp_service *service = &self->peer.service;
    const char *patience = fp_http_query(request, "patience");
    const char *token = strchr(fp_http_header(request, "Authorization"), ' ') + 1;
    fp_caller front = request->access.caller;
    front.front = "mcp";
    front.scope = NULL;
    if (fp_token_admit(token, &front, &self->access, err) < 0)
        return -1;
    const fp_caller *holder = &self->access.caller;
    self->sandbox = g_strdup(fp_http_query(request, "sandbox"));
    *service = (fp_mcp_service){
        .approver = holder->role == FP_OPERATOR ? holder : NULL,
        .sandbox = self->sandbox,
        .all_tools = g_strcmp0(fp_http_query(request, "tools"), "all") == 0,
        .patience_s = FP_MCP_DEFAULT_PATIENCE_S,
    };
    if (patience && fp_parse_duration(patience, &service->patience_s, err) < 0)
        return fp_fail_prefix(err, "patience");
    return fp_access_as_agent(&self->access, &service->agent, err);
}

static exchange *open_exchange(const fp_http_request *request, const fp_mcp_message *message,
                               fp_error *err)
{
    const char *session = fp_http_header(request, SESSION_HEADER);
    exchange *self = g_new0(exchange, 1);
    self->peer.session =
        g_strconcat(request->access.token.text, session ? session : fp_id_new().text, NULL);
    self->peer.can_elicit = session && g_str_has_suffix(session, ELICITS);
    self->peer.send = post;
    self->socket = request->access.caller.connection;
    self->closing = request->closing;
    self->is_stateless = message->stateless_version;
    if (fp_mcp_peer_open(&self->peer, err) == 0 && offer_service(self, request, err) == 0)
        return self;
    release(self);
    return NULL;
}

static bool header_says(const fp_http_request *request, const char *name, const char *value)
{
    static const char opening[] = "=?base64?", ending[] = "?=";
    const char *header = fp_http_header(request, name);
    if (!header || !value || !g_str_has_prefix(header, opening))
        return header && g_strcmp0(header, value) == 0;
    g_autofree char *encoded = g_base64_encode((const guchar *)value, strlen(value));
    g_autofree char *wrapped = g_strconcat(opening, encoded, ending, NULL);
    return g_str_equal(header, wrapped);
}

/* Proxies route by these headers, so they must agree with the body. */
static json_t *check_headers(const fp_http_request *request, const fp_mcp_message *message)
{
    static const char *const named[] = { "tools/call", "prompts/get", NULL };
    const char *version = fp_http_header(request, VERSION_HEADER);
    const char *name = json_string_value(json_object_get(message->params, "name"));
    bool is_request = message->method && message->id;
    if (is_request && message->stateless_version) {
        if (header_says(request, VERSION_HEADER, message->stateless_version) &&
            header_says(request, "Mcp-Method", message->method) &&
            (!g_strv_contains(named, message->method) || header_says(request, "Mcp-Name", name)))
            return NULL;
        return fp_mcp_error(message->id, FP_RPC_HEADER_MISMATCH,
                            VERSION_HEADER ", Mcp-Method and Mcp-Name must repeat the body");
    }
    if (g_strcmp0(version, FP_MCP_STATELESS_VERSION) == 0)
        return is_request ? fp_mcp_error(message->id, FP_RPC_BAD_PARAMS, "_meta needs %s",
                                         FP_MCP_KEY("protocolVersion"))
                          : NULL;
    return version && !g_strv_contains(fp_mcp_handshake_versions, version)
               ? fp_mcp_unsupported_version(message->id, version)
               : NULL;
}

static bool has_news(exchange *self, bool *is_all)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->peer.lock);
    *is_all = self->has_response ? self->outbox.length == 1
                                 : self->outbox.length == 0 && self->peer.calls.length == 0;
    return *is_all || self->outbox.length > 0;
}

/* A response that comes within a tick, with nothing ahead of it, is sent as plain JSON. */
static void reply(fp_http_request *request, exchange *self)
{
    bool is_all;
    if (!has_news(self, &is_all) && is_still_wanted(self))
        has_news(self, &is_all);
    if (!is_all) {
        fp_http_reply_stream(request, "text/event-stream",
                             (fp_http_stream){ next_event, release, self });
        return;
    }
    const char *text = g_queue_peek_head(&self->outbox);
    bool is_unknown = self->is_stateless && self->error_code == FP_RPC_UNKNOWN_METHOD;
    if (text)
        fp_http_reply(request, is_unknown ? 404 : 200, "application/json", text, strlen(text));
    else
        fp_http_reply(request, 202, NULL, "", 0);
    release(self);
}

static void answer(fp_http_request *request)
{
    fp_error err;
    g_auto(fp_mcp_message) message = { 0 };
    g_autoptr(json_t) refusal = fp_mcp_parse(request->body->str, request->body->len, &message);
    if (refusal || (refusal = check_headers(request, &message))) {
        fp_http_reply_json(request, 400, refusal);
        return;
    }
    exchange *self = open_exchange(request, &message, &err);
    if (!self) {
        refusal = fp_mcp_error(message.id, FP_RPC_INTERNAL_ERROR, "%s", err.message);
        fp_http_reply_json(request, err.code == FP_INVALID_ARGS ? 400 : 503, refusal);
        return;
    }
    fp_mcp_peer_receive(&self->peer, &message);
    g_autofree char *session =
        !message.stateless_version && g_strcmp0(message.method, "initialize") == 0
            ? g_strconcat(fp_id_new().text, self->peer.can_elicit ? ELICITS : "", NULL)
            : NULL;
    reply(request, self);
    if (session)
        fp_http_set_header(request, SESSION_HEADER, session);
}

const fp_http_route fp_mcp_route = { "POST", "/mcp", answer, FP_MCP_MAX_MESSAGE };
