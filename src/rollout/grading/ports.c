#include "rollout/grading/ports.h"

#include <sys/eventfd.h>

#include "base/files.h"
#include "live/visit.h"
#include "net/gateway.h"
#include "net/io/relay.h"
#include "net/io/socket.h"

enum {
    MOST_CONNECTIONS = 128 /* at once; more wait their turn */
};

struct fp_port_bridge {
    fp_egress *client; /* borrowed */
    fp_egress *service;
    fp_patience patience;
    GArray *listeners; /* of struct pollfd, after one for the patience's `cut` */
    GThread *porter;
    GThreadPool *carriers;
};

static void carry(void *data, void *context)
{
    fp_port_bridge *bridge = context;
    g_autoptr(fp_stream) client = data;
    fp_destination port = fp_socket_place(client->fd);
    g_autoptr(fp_stream) service =
        fp_inside_connect(fp_egress_inside(bridge->service), &port, &bridge->patience);
    if (service)
        fp_relay_tunnel(client, service);
    else
        fp_stream_abort(client);
}

static void *let_in(void *context)
{
    fp_port_bridge *bridge = context;
    struct pollfd *sources = (struct pollfd *)bridge->listeners->data;
    while (poll(sources, bridge->listeners->len, -1) < 0 || !sources[0].revents) {
        bool is_crowded = g_thread_pool_unprocessed(bridge->carriers) > 0;
        for (guint i = 1; !is_crowded && i < bridge->listeners->len; i++) {
            int socket = accept4(sources[i].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
            if (socket >= 0)
                g_thread_pool_push(bridge->carriers, fp_stream_new(socket, &bridge->patience),
                                   NULL);
        }
        if (is_crowded)
            g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    return NULL;
}

/* By the kernel's table, as a trial connection would be the only one that `nc -l` takes. */
static bool listens(const fp_id *service, uint16_t port)
{
    fp_error ignored;
    g_autoptr(fp_visit) visit = fp_visit_begin(service->text, NULL, NULL, &ignored);
    g_autofree char *row = g_strdup_printf(":%04X 0+:0000 0A ", port);
    for (const char *const *table = (const char *[]){ "1/net/tcp", "1/net/tcp6", NULL };
         visit && *table; table++) {
        g_autoptr(GString) text =
            fp_read_file(visit->live->instance->handles[FP_READY_PROC], *table, 64 << 20);
        if (text && g_regex_match_simple(row, text->str, G_REGEX_RAW, 0))
            return true;
    }
    return false;
}

static int listen_on(fp_port_bridge *bridge, const fp_id *service, const char *port, fp_error *err)
{
    fp_destination place;
    g_autofree char *text = g_strconcat("127.0.0.1:", port, NULL);
    if (fp_destination_parse(text, 0, &place, err) < 0)
        return -1;
    if (!listens(service, place.port))
        return 0;
    fp_inside *inside = fp_egress_inside(bridge->client);
    struct pollfd listener = { fp_inside_socket(inside, &place.address), POLLIN };
    g_array_append_val(bridge->listeners, listener);
    return listener.fd < 0 || fp_socket_listen(listener.fd, &place) < 0
               ? fp_fail_errno(err, "open port %s for the verifier", port)
               : 0;
}

fp_port_bridge *fp_port_bridge_open(fp_egress *client, const fp_id *service, const json_t *ports,
                                    fp_error *err)
{
    g_autoptr(fp_port_bridge) bridge = g_new0(fp_port_bridge, 1);
    bridge->patience = (fp_patience){ eventfd(0, EFD_CLOEXEC), -1, G_MAXINT64 };
    bridge->listeners = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    g_array_append_val(bridge->listeners, ((struct pollfd){ bridge->patience.cut, POLLIN }));
    bridge->carriers = g_thread_pool_new(carry, bridge, MOST_CONNECTIONS, FALSE, NULL);
    bridge->service = fp_gateway_find(service);
    bridge->client = client;
    for (size_t i = 0; bridge->service && i < json_array_size(ports); i++)
        if (listen_on(bridge, service, json_string_value(json_array_get(ports, i)), err) < 0)
            return NULL;
    if (bridge->patience.cut >= 0 &&
        (bridge->porter = g_thread_try_new("bridge", let_in, bridge, NULL)))
        return g_steal_pointer(&bridge);
    fp_error_set_errno(err, "connect the verifier to the service");
    return NULL;
}

void fp_port_bridge_close(fp_port_bridge *bridge)
{
    eventfd_write(bridge->patience.cut, 1);
    if (bridge->porter)
        g_thread_join(bridge->porter);
    g_thread_pool_free(bridge->carriers, FALSE, TRUE);
    for (guint i = 0; i < bridge->listeners->len; i++)
        fp_close(&g_array_index(bridge->listeners, struct pollfd, i).fd);
    g_array_unref(bridge->listeners);
    g_clear_pointer(&bridge->service, fp_egress_unref);
    g_free(bridge);
}
