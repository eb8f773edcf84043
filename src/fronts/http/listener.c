#include "fronts/http/listener.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/later.h"
#include "base/units.h"
#include "fronts/http/address.h"
#include "fronts/http/exchange.h"
#include "fronts/http/strangers.h"
#include "net/own.h"
#include "sandbox/events.h"

enum {
    MOST_CONNECTIONS = 2048,
    MOST_BODY_BYTES = 512 << 20, /* of all requests together */
    MOST_DROPPED_BYTES = 16 << 20,
    DRAIN_POLL_US = 10000,
};

struct fp_listener {
    fp_listener_request request;
    struct MHD_Daemon *daemon;
    fp_own_port *port;
    char *url;
    int closing;
    /* Atomic. */
    gint is_draining, calls, body_bytes;
};

static bool matches(const fp_http_route *route, fp_http_request *request)
{
    const char *path = request->rest = request->path;
    if (route->claims)
        return route->claims(request);
    size_t length = strcspn(route->path, "*");
    if (strncmp(path, route->path, length) != 0 || (path[length] && !route->path[length]))
        return false;
    request->rest += length;
    return true;
}

/* Each of the next five returns 0, or the status with which to refuse the request. */

static unsigned find_route(fp_http_request *request, fp_error *err)
{
    const char *other_method = NULL;
    for (const fp_http_route *const *route = fp_http_routes; *route; route++) {
        if (!matches(*route, request))
            continue;
        other_method = (*route)->method;
        if (!other_method || g_str_equal(other_method, request->method)) {
            request->route = *route;
            return 0;
        }
    }
    if (other_method)
        fp_error_set(err, FP_UNSUPPORTED, "nothing answers %.16s at this path; use %s",
                     request->method, other_method);
    else
        fp_error_set(err, FP_NOT_FOUND, "nothing is at this path; /openapi.json lists the tools");
    return other_method ? 405 : 404;
}

static unsigned check_site(const fp_listener *listener, const fp_http_request *request,
                           fp_error *err)
{
    const char *host = fp_http_header(request, "Host"), *origin = fp_http_header(request, "Origin");
    const char *const *names = listener->request.hosts;
    bool is_own = fp_http_host_is_allowed(host, names);
    const char *dot =
        host && request->route && request->route->takes_subdomains ? strchr(host, '.') : NULL;
    if (!is_own && dot && fp_http_host_is_allowed(dot + 1, names))
        return 0;
    if (!is_own)
        fp_error_set(err, FP_DENIED, "the Host header is not a name of this server; see --host");
    else if (origin && !fp_http_is_same_origin(origin, host))
        fp_error_set(err, FP_DENIED, "pages of other sites may not call this server");
    else
        return 0;
    return 403;
}

static unsigned check_room(fp_listener *listener, fp_error *err)
{
    if (g_atomic_int_get(&listener->is_draining))
        fp_error_set(err, FP_UNAVAILABLE, "the server is stopping");
    else if (g_atomic_int_get(&listener->body_bytes) > MOST_BODY_BYTES)
        fp_error_set(err, FP_FULL, "the server holds too many large requests; try again");
    else
        return 0;
    unsigned special = listener->request.draining_status;
    return special && err->code == FP_UNAVAILABLE ? special : 503;
}

static unsigned check_size(const fp_http_request *request, fp_error *err)
{
    const char *length = fp_http_header(request, "Content-Length");
    if (!length || g_ascii_strtoull(length, NULL, 10) <= request->route->max_body)
        return 0;
    fp_error_set(err, FP_TOO_LARGE, "the body may be %s at most",
                 fp_format_size((int64_t)request->route->max_body).text);
    return 413;
}

static unsigned check_caller(fp_http_request *request, fp_error *err)
{
    const fp_http_route *route = request->route;
    if (route && route->admit)
        return route->admit(request, err);
    return route && route->is_public ? 0 : fp_http_admit_bearer(request, "http", err);
}

/* Before any of the body is read. */
static void admit(fp_listener *listener, fp_http_request *request)
{
    fp_error err, unrouted;
    unsigned routing = find_route(request, &unrouted);
    unsigned status = check_site(listener, request, &err);
    if (!status)
        status = check_room(listener, &err);
    if (!status)
        status = listener->request.admit ? listener->request.admit(request, check_caller, &err)
                                         : check_caller(request, &err);
    const fp_http_route *route = request->route;
    if (!status && route)
        status = check_size(request, &err);
    if (status && route && route->refuse)
        route->refuse(request, status, &err);
    else if (status || !route)
        fp_http_refuse(request, status ? status : routing, status ? &err : &unrouted);
    if (status == 401)
        fp_http_set_header(request, "WWW-Authenticate", "Bearer");
    if (status == 503)
        fp_http_set_header(request, "Retry-After", "1");
    if (!status && route && route->begin)
        route->begin(request);
}

/*
 * A reply that comes before the body closes the connection, and the reset can overtake it. Another
 * product's client would then report a network fault, and not the refusal.
 */
static bool should_drop_body(const fp_http_exchange *exchange)
{
    const fp_http_request *request = &exchange->request;
    return exchange->response && request->route && request->route->refuse &&
           exchange->status != 413 && !fp_http_header(request, "Expect");
}

/* A body of unstated length cannot be answered midway, only cut off. */
static bool take_body(fp_listener *listener, fp_http_exchange *exchange, const char *data,
                      size_t size)
{
    fp_http_request *request = &exchange->request;
    if ((exchange->body_size += size) >
        (exchange->response ? MOST_DROPPED_BYTES : request->route->max_body))
        return false;
    if (exchange->response)
        return true;
    if (request->route->take_body) {
        request->route->take_body(request, data, size);
        fp_http_restart_silence(exchange->connection);
        return true;
    }
    g_string_append_len(request->body, data, (gssize)size);
    return g_atomic_int_add(&listener->body_bytes, (gint)size) <= 2 * MOST_BODY_BYTES;
}

/* Only here is the target seen undecoded. `complete` is called for what this returns. */
static void *open_exchange(void *context, const char *target, struct MHD_Connection *connection)
{
    fp_listener *listener = context;
    fp_http_exchange *exchange = g_new(fp_http_exchange, 1);
    *exchange = (fp_http_exchange){
        { .body = g_string_new(NULL), .closing = listener->closing, .exchange = exchange },
        connection,
        .listener = &listener->request,
        .target = g_strdup(target)
    };
    exchange->request.target = exchange->target;
    return exchange;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, G_GNUC_UNUSED const char *version,
                              const char *data, size_t *size, void **slot)
{
    fp_listener *listener = context;
    fp_http_exchange *exchange = *slot;
    if (!exchange->request.method) {
        exchange->request.method = method;
        exchange->request.path = path;
        g_atomic_int_inc(&listener->calls);
        admit(listener, &exchange->request);
        if (should_drop_body(exchange))
            return MHD_YES;
    } else if (*size > 0) {
        if (!take_body(listener, exchange, data, *size))
            return MHD_NO;
        *size = 0;
        return MHD_YES;
    } else if (!exchange->response) {
        exchange->request.route->answer(&exchange->request);
    }
    if (!exchange->response)
        return MHD_YES;
    enum MHD_Result queued = MHD_queue_response(connection, exchange->status, exchange->response);
    g_clear_pointer(&exchange->response, MHD_destroy_response);
    return queued;
}

static void complete(void *context, G_GNUC_UNUSED struct MHD_Connection *connection, void **slot,
                     G_GNUC_UNUSED enum MHD_RequestTerminationCode how)
{
    fp_listener *listener = context;
    g_autofree fp_http_exchange *exchange = g_steal_pointer(slot);
    if (!exchange)
        return;
    fp_http_request *request = &exchange->request;
    if (request->state)
        request->free_state(request->state);
    fp_access_clear(&request->access);
    g_atomic_int_add(&listener->body_bytes, -(gint)request->body->len);
    g_string_free(request->body, TRUE);
    g_clear_pointer(&exchange->response, MHD_destroy_response);
    g_free(exchange->target);
    if (request->method)
        g_atomic_int_add(&listener->calls, -1);
    fp_later_hand_off();
}

static void note_connection(G_GNUC_UNUSED void *context, struct MHD_Connection *connection,
                            G_GNUC_UNUSED void **slot, enum MHD_ConnectionNotificationCode what)
{
    if (what == MHD_CONNECTION_NOTIFY_STARTED)
        fp_stranger_arrived(fp_http_socket(connection));
    else
        fp_stranger_left(fp_http_socket(connection));
}

static struct MHD_Daemon *start_daemon(fp_listener *listener, int socket)
{
    const fp_listener_request *request = &listener->request;
    struct MHD_OptionItem options[] = {
        { MHD_OPTION_LISTEN_SOCKET, socket },
        { MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS },
        { MHD_OPTION_CONNECTION_TIMEOUT, FP_HTTP_SILENCE_S },
        { MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)open_exchange, listener },
        { MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)complete, listener },
        { MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)note_connection },
        { request->tls_key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0,
          (void *)request->tls_key },
        { MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)request->tls_certificate },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END },
    };
    return MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                                MHD_USE_ITC | (request->tls_key ? MHD_USE_TLS : 0),
                            0, NULL, NULL, handle, listener, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_END);
}

fp_listener *fp_listener_start(const fp_listener_request *request, fp_error *err)
{
    g_autofree char *authority = NULL;
    fp_autoclose int socket = fp_http_listen(request->address, &authority, err);
    if (socket < 0)
        return NULL;
    g_autofree fp_listener *listener = g_new(fp_listener, 1);
    *listener = (fp_listener){ *request, .closing = eventfd(0, EFD_CLOEXEC) };
    if (!request->code_slots)
        listener->request.code_slots = g_get_num_processors();
    listener->port = fp_own_port_close_to_all(socket);
    fp_events_open();
    /* libmicrohttpd closes the socket if it fails, too. */
    if (!(listener->daemon = start_daemon(listener, fp_take_fd(&socket)))) {
        fp_own_port_forget(listener->port);
        fp_events_close();
        fp_close(&listener->closing);
        if (request->tls_key)
            fp_error_set(err, FP_INVALID_ARGS,
                         "cannot start TLS; the certificate and the key must be PEM, and a pair");
        else
            fp_error_set(err, FP_UNAVAILABLE, "cannot start the HTTP server on %s", authority);
        return NULL;
    }
    listener->url = g_strconcat(request->tls_key ? "https://" : "http://", authority, NULL);
    return g_steal_pointer(&listener);
}

unsigned fp_http_code_slots(const fp_http_request *request)
{
    return request->exchange->listener->code_slots;
}

const char *fp_listener_url(const fp_listener *listener)
{
    return listener->url;
}

void fp_listener_drain(fp_listener *listener, gint64 deadline, int fd)
{
    g_atomic_int_set(&listener->is_draining, true);
    eventfd_write(listener->closing, 1);
    for (gint64 now;
         g_atomic_int_get(&listener->calls) > 0 && (now = g_get_monotonic_time()) < deadline;)
        if (fp_poll_until(&(struct pollfd){ fd, POLLIN }, 1, now + DRAIN_POLL_US) > 0)
            return;
}

void fp_listener_stop(fp_listener *listener)
{
    eventfd_write(listener->closing, 1);
    MHD_stop_daemon(listener->daemon);
    for (const fp_http_route *const *route = fp_http_routes; *route; route++)
        if ((*route)->forget)
            (*route)->forget(listener->closing);
    fp_own_port_forget(listener->port);
    fp_events_close();
    fp_close(&listener->closing);
    g_free(listener->url);
    g_free(listener);
}
