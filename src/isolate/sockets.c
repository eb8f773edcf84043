#include "isolate/sockets.h"

#include <netinet/in.h>
#include <string.h>

#include "base/fd.h"
#include "base/wire.h"
#include "isolate/failure.h"

static int open_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int fp_sockets_listen(void)
{
    struct sockaddr_in address = { AF_INET, htons(FP_PROXY_PORT), { htonl(INADDR_LOOPBACK) } };
    int listener = MUST(open_socket(AF_INET), "open the proxy's socket");
    MUST(bind(listener, (struct sockaddr *)&address, sizeof address), "bind the proxy's socket");
    MUST(listen(listener, SOMAXCONN), "listen for the proxy");
    return listener;
}

int fp_sockets_answer(int channel)
{
    fp_socket_request request = { 0 };
    fp_automessage fp_message message = { 0 };
    if (fp_wire_receive(channel, sizeof request, &message) < 0)
        return -1;
    memcpy(&request, message.data, message.size);
    fp_autoclose int made = open_socket(request.family);
    fp_wire_send_fds(channel, FP_ISOLATE_SOCKET, &request, sizeof request, &made, made >= 0);
    return channel;
}
