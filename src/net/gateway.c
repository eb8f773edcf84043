#include "net/gateway.h"

#include "base/fd.h"
#include "net/door.h"
#include "net/io/socket.h"
#include "net/options.h"
#include "net/own.h"
#include "net/proxy/serve.h"

struct fp_gateway {
    fp_egress *egress;
    /* Guarded by `lock`. */
    GMutex lock;
    fp_door *proxy;        /* NULL once it is closed */
    GHashTable *forwarded; /* doors, by HOST:PORT */
    GSList *published, *own_ports;
};

static const fp_door_kind proxy = { "http", true, fp_serve_proxy };
static const fp_door_kind forwarded = { "forward", false, fp_serve_forwarded };
static const fp_door_kind published = { "publish", false, fp_serve_published };

static GMutex lock;
static GHashTable *open_gateways; /* by sandbox */

static int forward(fp_gateway *gateway, const fp_destination *port, fp_error *err)
{
    fp_destination_text shown = fp_destination_format(port);
    if (g_hash_table_contains(gateway->forwarded, shown.text))
        return 0;
    fp_autoclose int listener = fp_inside_socket(fp_egress_inside(gateway->egress), &port->address);
    if (listener < 0 || fp_socket_listen(listener, port) < 0)
        return errno == EADDRINUSE
                   ? fp_fail(err, FP_CONFLICT,
                             "cannot forward %s: a program in the sandbox uses that port; end it",
                             shown.text)
                   : fp_fail_errno(err, "forward %s into the sandbox", shown.text);
    fp_door *door = fp_door_open(fp_take_fd(&listener), &forwarded, gateway->egress, port, err);
    if (door)
        g_hash_table_insert(gateway->forwarded, g_strdup(shown.text), door);
    return door ? 0 : -1;
}

static gboolean close_unless_among(void *name, void *door, void *wanted)
{
    const GArray *ports = wanted;
    for (guint i = 0; i < ports->len; i++)
        if (g_str_equal(name, fp_destination_format(&g_array_index(ports, fp_destination, i)).text))
            return FALSE;
    fp_door_close(door);
    return TRUE;
}

static int forward_as(fp_gateway *gateway, fp_egress *rules, fp_error *err)
{
    g_autoptr(GArray) ports = fp_egress_loopback_ports(rules);
    g_hash_table_foreach_remove(gateway->forwarded, close_unless_among, ports);
    for (guint i = 0; i < ports->len; i++)
        if (forward(gateway, &g_array_index(ports, fp_destination, i), err) < 0)
            return -1;
    return 0;
}

static int publish(fp_gateway *gateway, const char *text, const char *tenant, fp_error *err)
{
    fp_publication ports;
    if (fp_publication_parse(text, &ports, err) < 0)
        return -1;
    fp_autoclose int listener = fp_socket_new(&ports.outside.address);
    if (listener < 0 || fp_socket_listen(listener, &ports.outside) < 0)
        return errno == EADDRINUSE
                   ? fp_fail(err, FP_CONFLICT,
                             "cannot publish on the host's port %u, which is in use; end the "
                             "program or stop the sandbox that has it",
                             ports.outside.port)
                   : fp_fail_errno(err, "publish on the host's port %u", ports.outside.port);
    gateway->own_ports =
        g_slist_prepend(gateway->own_ports, fp_own_port_keep_for(&ports.outside, tenant));
    fp_door *door =
        fp_door_open(fp_take_fd(&listener), &published, gateway->egress, &ports.inside, err);
    if (door)
        gateway->published = g_slist_prepend(gateway->published, door);
    return door ? 0 : -1;
}

static int open_doors(fp_gateway *gateway, const fp_sandbox *sandbox, int listener, fp_error *err)
{
    if (!(gateway->proxy =
              fp_door_open(listener, &proxy, gateway->egress, &(fp_destination){ 0 }, err)))
        return -1;
    for (char **text = fp_published_by(sandbox); text && *text; text++)
        if (publish(gateway, *text, sandbox->settings->owner.tenant, err) < 0)
            return -1;
    return forward_as(gateway, gateway->egress, err);
}

fp_gateway *fp_gateway_open(const fp_sandbox *sandbox, int *handles, fp_error *err)
{
    fp_gateway *gateway = g_atomic_rc_box_new0(fp_gateway);
    gateway->egress = fp_egress_new(&sandbox->id, sandbox->settings);
    gateway->forwarded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    fp_inside_attach(fp_egress_inside(gateway->egress), fp_take_fd(&handles[FP_READY_SOCKETS]),
                     handles[FP_READY_PROXY]);
    if (open_doors(gateway, sandbox, fp_take_fd(&handles[FP_READY_PROXY]), err) < 0) {
        fp_gateway_free(gateway);
        return NULL;
    }
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!open_gateways)
        open_gateways = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_replace(open_gateways, (char *)fp_egress_sandbox(gateway->egress)->text, gateway);
    return gateway;
}

static void unlist(const fp_gateway *gateway)
{
    const char *key = fp_egress_sandbox(gateway->egress)->text;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (open_gateways && g_hash_table_lookup(open_gateways, key) == gateway)
        g_hash_table_remove(open_gateways, key);
}

static gboolean close_gently(G_GNUC_UNUSED void *name, void *door, G_GNUC_UNUSED void *nothing)
{
    fp_door_close_gently(door);
    return TRUE;
}

void fp_gateway_close(fp_gateway *gateway)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    if (!gateway->proxy)
        return;
    unlist(gateway);
    fp_egress_end(gateway->egress);
    g_clear_pointer(&gateway->proxy, fp_door_close_gently);
    g_hash_table_foreach_remove(gateway->forwarded, close_gently, NULL);
    g_clear_slist(&gateway->published, (GDestroyNotify)fp_door_close);
    g_clear_slist(&gateway->own_ports, (GDestroyNotify)fp_own_port_forget);
}

static void clear(void *data)
{
    fp_gateway *gateway = data;
    g_hash_table_unref(gateway->forwarded);
    fp_egress_unref(gateway->egress);
}

static void fp_gateway_unref(fp_gateway *gateway)
{
    g_atomic_rc_box_release_full(gateway, clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_gateway, fp_gateway_unref)

void fp_gateway_free(fp_gateway *gateway)
{
    fp_gateway_close(gateway);
    fp_gateway_unref(gateway);
}

fp_egress *fp_gateway_egress(const fp_gateway *gateway)
{
    return gateway->egress;
}

static fp_gateway *gateway_of(const fp_id *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    fp_gateway *gateway = open_gateways ? g_hash_table_lookup(open_gateways, sandbox->text) : NULL;
    return gateway ? g_atomic_rc_box_acquire(gateway) : NULL;
}

fp_egress *fp_gateway_find(const fp_id *sandbox)
{
    g_autoptr(fp_gateway) gateway = gateway_of(sandbox);
    return gateway ? fp_egress_ref(gateway->egress) : NULL;
}

int fp_gateway_update(const fp_id *sandbox, fp_settings *settings, fp_error *err)
{
    fp_error ignored;
    g_autoptr(fp_gateway) gateway = gateway_of(sandbox);
    if (!gateway)
        return 0;
    g_autoptr(fp_egress) wanted = fp_egress_new(sandbox, settings);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    if (!gateway->proxy)
        return 0;
    if (forward_as(gateway, wanted, err) < 0) {
        forward_as(gateway, gateway->egress, &ignored);
        return -1;
    }
    fp_egress_update(gateway->egress, settings);
    return 1;
}
