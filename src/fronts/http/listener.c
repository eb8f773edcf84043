#include "fronts/http/listener.h"

#include <sys/eventfd.h>

#include "base/fd.h"
#include "base/later.h"
#include "base/units.h"
#include "fronts/http/address.h"
#include "fronts/http/exchange.h"

enum {
    MOST_CONNECTIONS = 2048,
    SILENCE_S = 60,
};

struct fp_listener {
    fp_listener_request request;
    struct MHD_Daemon *daemon;
    char *url;
    int closing;
};

static bool matches(const fp_http_route *route, const char *path, const char **rest)
{
    size_t length = strcspn(route->path, "*");
    if (strncmp(path, route->path, length) != 0 || (path[length] && !route->path[length]))
        return false;
    *rest = path + length;
    return true;
}

/* Each of the next four returns 0, or the status with which to refuse the request. */

static unsigned find_route(fp_http_request *request, const char *path, fp_error *err)
{
    bool other_method = false;
    for (const fp_http_route *const *route = fp_http_routes; *route; route++) {
        if (!matches(*route, path, &request->rest))
            continue;
        other_method = (*route)->method && !g_str_equal((*route)->method, request->method);
        if (!other_method) {
            request->route = *route;
            return 0;
        }
    }
    fp_error_set(err, other_method ? FP_UNSUPPORTED : FP_NOT_FOUND,
                 "nothing answers %.16s at this path", request->method);
    return other_method ? 405 : 404;
}

static unsigned check_site(const fp_listener *listener, const fp_http_request *request,
                           fp_error *err)
{
    const char *host = fp_http_header(request, "Host"), *origin = fp_http_header(request, "Origin");
    if (!fp_http_host_is_allowed(host, listener->request.hosts))
        fp_error_set(err, FP_DENIED, "the Host header is not a name of this server; see --host");
    else if (origin && !fp_http_is_same_origin(origin, host))
        fp_error_set(err, FP_DENIED, "pages of other sites may not call this server");
    else
        return 0;
    return 403;
}

static unsigned check_token(const fp_listener *listener, fp_http_request *request, fp_error *err)
{
    static const char scheme[] = "Bearer ";
    const fp_caller *operator= listener->request.operator;
    const char *header = fp_http_header(request, "Authorization");
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0) {
        fp_error_set(err, FP_DENIED,
                     "send a token from `forkpen token create` as `Authorization: Bearer`");
        return 401;
    }
    fp_caller front = {
        .front = "http",
        .uid = operator->uid,
        .environment = operator->environment,
        .umask = operator->umask,
        .connection = MHD_get_connection_info(request->exchange->connection,
                                              MHD_CONNECTION_INFO_CONNECTION_FD)
                          ->connect_fd,
    };
    if (fp_token_admit(header + strlen(scheme), &front, &request->access, err) == 0)
        return 0;
    return err->code == FP_DENIED ? 401 : 503;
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

/* Before any of the body is read. */
static void admit(const fp_listener *listener, fp_http_request *request, const char *path)
{
    fp_error err, unrouted;
    unsigned routing = find_route(request, path, &unrouted);
    unsigned status = check_site(listener, request, &err);
    if (!status && (routing || !request->route->is_public))
        status = check_token(listener, request, &err);
    if (!status && !routing)
        status = check_size(request, &err);
    if (status || routing)
        fp_http_refuse(request, status ? status : routing, status ? &err : &unrouted);
    if (status == 401)
        fp_http_set_header(request, "WWW-Authenticate", "Bearer");
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, G_GNUC_UNUSED const char *version,
                              const char *data, size_t *size, void **slot)
{
    const fp_listener *listener = context;
    fp_http_exchange *exchange = *slot;
    if (!exchange) {
        *slot = exchange = g_new(fp_http_exchange, 1);
        *exchange = (fp_http_exchange){ { .method = method,
                                          .body = g_string_new(NULL),
                                          .closing = listener->closing,
                                          .exchange = exchange },
                                        connection };
        admit(listener, &exchange->request, path);
    } else if (*size > 0) {
        /* A body of unstated length cannot be answered midway, only cut off. */
        if (exchange->request.body->len + *size > exchange->request.route->max_body)
            return MHD_NO;
        g_string_append_len(exchange->request.body, data, (gssize)*size);
        *size = 0;
    } else {
        exchange->request.route->answer(&exchange->request);
    }
    if (!exchange->response)
        return MHD_YES;
    enum MHD_Result queued = MHD_queue_response(connection, exchange->status, exchange->response);
    g_clear_pointer(&exchange->response, MHD_destroy_response);
    return queued;
}

static void complete(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct MHD_Connection *connection,
                     void **slot, G_GNUC_UNUSED enum MHD_RequestTerminationCode how)
{
    g_autofree fp_http_exchange *exchange = g_steal_pointer(slot);
    if (exchange) {
        fp_access_clear(&exchange->request.access);
        g_string_free(exchange->request.body, TRUE);
    }
    fp_later_hand_off();
}

fp_listener *fp_listener_start(const fp_listener_request *request, fp_error *err)
{
    g_autofree char *authority = NULL;
    fp_autoclose int socket = fp_http_listen(request->address, &authority, err);
    if (socket < 0)
        return NULL;
    g_autofree fp_listener *listener = g_new(fp_listener, 1);
    *listener = (fp_listener){ *request, .closing = eventfd(0, EFD_CLOEXEC) };
    listener->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        handle, listener, MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_NOTIFY_COMPLETED, complete,
        NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SILENCE_S, MHD_OPTION_END);
    if (!listener->daemon) {
        fp_close(&listener->closing);
        fp_error_set(err, FP_UNAVAILABLE, "cannot start the HTTP server on %s", authority);
        return NULL;
    }
    fp_take_fd(&socket);
    listener->url = g_strconcat("http://", authority, NULL);
    return g_steal_pointer(&listener);
}

const char *fp_listener_url(const fp_listener *listener)
{
    return listener->url;
}

void fp_listener_stop(fp_listener *listener)
{
    eventfd_write(listener->closing, 1);
    MHD_stop_daemon(listener->daemon);
    fp_close(&listener->closing);
    g_free(listener->url);
    g_free(listener);
}
