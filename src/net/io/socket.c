#include "net/io/socket.h"

#include <netdb.h>
#include <sys/eventfd.h>

#include "base/fd.h"

enum {
    MOST_ADDRESSES = 16,
    MOST_LOOKUPS = 1024, /* at once, with those that their callers have given up on */
    NEXT_ADDRESS_AFTER_S = 3,
    SLOWEST_S = 30,
};

/* getaddrinfo cannot be interrupted, so it runs on a thread that nobody has to wait for. */
typedef struct {
    char *name;
    int done; /* an eventfd */
    int status;
    struct addrinfo *found;
} lookup;

static int lookups;

static void clear_lookup(void *data)
{
    lookup *query = data;
    g_atomic_int_add(&lookups, -1);
    g_free(query->name);
    fp_close(&query->done);
    g_clear_pointer(&query->found, freeaddrinfo);
}

static void lookup_unref(lookup *query)
{
    g_atomic_rc_box_release_full(query, clear_lookup);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lookup, lookup_unref)

static void *look_up(void *data)
{
    g_autoptr(lookup) query = data;
    query->status = getaddrinfo(query->name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
                                &query->found);
    eventfd_write(query->done, 1);
    return NULL;
}

static int await_within(const fp_patience *patience, double seconds, struct pollfd source)
{
    fp_patience shorter = *patience;
    shorter.silence_s = seconds;
    return fp_await(&shorter, &source, 1);
}

static int run_lookup(lookup *query, const fp_patience *patience)
{
    if (g_atomic_int_add(&lookups, 1) >= MOST_LOOKUPS) {
        errno = EAGAIN;
        return -1;
    }
    if ((query->done = eventfd(0, EFD_CLOEXEC)) < 0)
        return -1;
    GThread *thread = g_thread_try_new("resolver", look_up, g_atomic_rc_box_acquire(query), NULL);
    if (!thread) {
        lookup_unref(query);
        errno = EAGAIN;
        return -1;
    }
    g_thread_unref(thread);
    return await_within(patience, SLOWEST_S, (struct pollfd){ query->done, POLLIN });
}

GArray *fp_resolve(const fp_destination *destination, const fp_patience *patience, fp_error *err)
{
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(fp_address));
    if (destination->is_address)
        return g_array_append_vals(g_steal_pointer(&addresses), &destination->address, 1);
    g_autoptr(lookup) query = g_atomic_rc_box_new0(lookup);
    *query = (lookup){ g_strdup(destination->host), .done = -1 };
    if (run_lookup(query, patience) < 0) {
        fp_error_set_errno(err, "resolve %s", destination->host);
        return NULL;
    }
    if (query->status != 0) {
        fp_error_set(err, FP_UNAVAILABLE, "cannot resolve %s: %s", destination->host,
                     gai_strerror(query->status));
        return NULL;
    }
    for (const struct addrinfo *one = query->found; one && addresses->len < MOST_ADDRESSES;
         one = one->ai_next) {
        fp_address address =
            one->ai_family == AF_INET
                ? fp_address_of_ipv4(&((struct sockaddr_in *)one->ai_addr)->sin_addr)
                : ((struct sockaddr_in6 *)one->ai_addr)->sin6_addr;
        g_array_append_val(addresses, address);
    }
    return g_steal_pointer(&addresses);
}

int fp_address_family(const fp_address *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? AF_INET : AF_INET6;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} endpoint;

static endpoint endpoint_of(const fp_address *address, uint16_t port)
{
    if (fp_address_family(address) == AF_INET)
        return (endpoint){ .v4 = { AF_INET, htons(port), { address->s6_addr32[3] } } };
    return (endpoint){ .v6 = { AF_INET6, htons(port), .sin6_addr = *address } };
}

int fp_socket_new(const fp_address *address)
{
    return socket(fp_address_family(address), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int connect_within(int socket, endpoint to, const fp_patience *patience, double seconds)
{
    int fault = 0;
    if (connect(socket, &to.any, sizeof to) == 0)
        return 0;
    if (errno != EINPROGRESS ||
        await_within(patience, seconds, (struct pollfd){ socket, POLLOUT }) < 0 ||
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &fault, &(socklen_t){ sizeof fault }) < 0)
        return -1;
    errno = fault;
    return fault ? -1 : 0;
}

int fp_socket_connect(int socket, const fp_address *address, uint16_t port,
                      const fp_patience *patience)
{
    return connect_within(socket, endpoint_of(address, port), patience, SLOWEST_S);
}

int fp_socket_listen(int socket, const fp_destination *at)
{
    endpoint own = endpoint_of(&at->address, at->port);
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    return bind(socket, &own.any, sizeof own) < 0 ? -1 : listen(socket, SOMAXCONN);
}

fp_destination fp_socket_place(int socket)
{
    endpoint own = { .v6 = { 0 } };
    getsockname(socket, &own.any, &(socklen_t){ sizeof own });
    if (own.any.sa_family == AF_INET6)
        return fp_destination_at(&own.v6.sin6_addr, ntohs(own.v6.sin6_port));
    fp_address address = fp_address_of_ipv4(&own.v4.sin_addr);
    return fp_destination_at(&address, ntohs(own.v4.sin_port));
}

/* Unlike a list of the interfaces' addresses, binding also knows of ranges that are routed here. */
bool fp_address_is_this_hosts(const fp_address *address)
{
    endpoint own = endpoint_of(address, 0);
    fp_autoclose int probe = fp_socket_new(address);
    return probe < 0 || bind(probe, &own.any, sizeof own) == 0 || errno != EADDRNOTAVAIL;
}

fp_stream *fp_connect_any(const GArray *addresses, uint16_t port, const fp_patience *patience,
                          fp_address *reached)
{
    for (guint i = 0; i < addresses->len; i++) {
        *reached = g_array_index(addresses, fp_address, i);
        fp_autoclose int socket = fp_socket_new(reached);
        double seconds = i + 1 < addresses->len ? NEXT_ADDRESS_AFTER_S : SLOWEST_S;
        if (socket >= 0 &&
            connect_within(socket, endpoint_of(reached, port), patience, seconds) == 0)
            return fp_stream_new(fp_take_fd(&socket), patience);
        if (errno == ECANCELED || g_get_monotonic_time() >= patience->deadline)
            break;
    }
    return NULL;
}
