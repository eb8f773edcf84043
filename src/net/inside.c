#include "net/inside.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/wire.h"
#include "isolate/protocol.h"
#include "net/io/socket.h"

enum {
    SLOWEST_INIT_S = 5,
    MOST_LATE_ANSWERS = 16,
};

static uint64_t option_of(int socket, int name)
{
    union {
        uint64_t wide;
        int narrow;
    } value = { 0 };
    socklen_t size = sizeof value;
    if (getsockopt(socket, SOL_SOCKET, name, &value, &size) < 0)
        return 0;
    return size == sizeof value.wide ? value.wide : (uint64_t)value.narrow;
}

void fp_inside_attach(fp_inside *inside, int channel, int trusted)
{
    inside->channel = channel;
    inside->namespace_cookie = option_of(trusted, SO_NETNS_COOKIE);
}

/* Commands have run beside init by now, so only the kernel's word counts. */
static bool is_as_asked(const fp_inside *inside, int socket, int family)
{
    return inside->namespace_cookie != 0 &&
           option_of(socket, SO_NETNS_COOKIE) == inside->namespace_cookie &&
           option_of(socket, SO_DOMAIN) == (uint64_t)family &&
           option_of(socket, SO_PROTOCOL) == IPPROTO_TCP && fcntl(socket, F_SETFL, O_NONBLOCK) == 0;
}

int fp_inside_socket(fp_inside *inside, const fp_address *address)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inside->lock);
    fp_socket_request request = { fp_address_family(address), ++inside->serial };
    struct timeval wait = { SLOWEST_INIT_S };
    if (setsockopt(inside->channel, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait) < 0 ||
        setsockopt(inside->channel, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait) < 0 ||
        fp_wire_send(inside->channel, FP_ISOLATE_SOCKET, &request, sizeof request) < 0)
        return -1;
    for (int i = 0; i < MOST_LATE_ANSWERS; i++) {
        fp_automessage fp_message answer = { 0 };
        if (fp_wire_receive(inside->channel, sizeof request, &answer) < 0)
            return -1;
        if (answer.size != sizeof request || memcmp(answer.data, &request, sizeof request) != 0)
            continue;
        if (answer.fd_count == 1 && is_as_asked(inside, answer.fds[0], request.family))
            return fp_take_fd(&answer.fds[0]);
        break;
    }
    errno = EPROTO;
    return -1;
}

fp_stream *fp_inside_connect(fp_inside *inside, const fp_destination *to,
                             const fp_patience *patience)
{
    /* A server that listens on `localhost` may have taken it for either address. */
    const fp_address *addresses[] = { &to->address, &in6addr_loopback };
    size_t count = g_str_equal(to->host, "127.0.0.1") ? 2 : 1;
    int fault = 0;
    for (size_t i = 0; i < count; i++) {
        fp_autoclose int socket = fp_inside_socket(inside, addresses[i]);
        if (socket >= 0 && fp_socket_connect(socket, addresses[i], to->port, patience) == 0)
            return fp_stream_new(fp_take_fd(&socket), patience);
        fault = fault ? fault : errno;
    }
    errno = fault;
    return NULL;
}
