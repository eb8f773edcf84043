#include "net/own.h"

#include "net/io/socket.h"

struct fp_own_port {
    fp_destination at;
    bool is_published;
    char *tenant;
};

static GMutex lock;
static GSList *ports;

static fp_own_port *add(fp_own_port port)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    ports = g_slist_prepend(ports, g_memdup2(&port, sizeof port));
    return ports->data;
}

fp_own_port *fp_own_port_close_to_all(int listener)
{
    return add((fp_own_port){ fp_socket_place(listener) });
}

fp_own_port *fp_own_port_keep_for(const fp_destination *at, const char *tenant)
{
    return add((fp_own_port){ *at, true, g_strdup(tenant) });
}

void fp_own_port_forget(fp_own_port *port)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    ports = g_slist_remove(ports, port);
    g_free(port->tenant);
    g_free(port);
}

static bool answers_at(const fp_own_port *own, const fp_address *address)
{
    bool is_everywhere = g_str_equal(own->at.host, "0.0.0.0") || g_str_equal(own->at.host, "::");
    return is_everywhere ? fp_address_is_this_hosts(address)
                         : IN6_ARE_ADDR_EQUAL(&own->at.address, address);
}

bool fp_own_port_is_closed(const fp_address *address, uint16_t port, const char *tenant)
{
    fp_address end = fp_address_untunnel(address);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    for (const GSList *link = ports; link; link = link->next) {
        const fp_own_port *own = link->data;
        if (own->at.port == port && !(own->is_published && g_strcmp0(own->tenant, tenant) == 0) &&
            (answers_at(own, address) || answers_at(own, &end)))
            return true;
    }
    return false;
}
