#include "isolate/dispatch.h"

#include <poll.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/keepers.h"
#include "isolate/rename.h"
#include "isolate/sockets.h"

void fp_init_dispatch(const fp_keeper_events *events)
{
    uint32_t keepers = 0;
    bool idleness_awaited = false;
    struct pollfd sources[] = { { events->children, POLLIN },
                                { events->renames, POLLIN },
                                { fp_server_socket, POLLIN },
                                { events->sockets, POLLIN } };
    for (;;) {
        if (poll(sources, 4, -1) < 0 && errno != EINTR)
            _exit(1);
        if (sources[3].revents)
            sources[3].fd = fp_sockets_answer(events->sockets);
        if (sources[1].revents)
            fp_rename_answer(events->renames);
        if (sources[2].revents) {
            fp_request request = fp_request_next();
            if (request.message.type == FP_ISOLATE_SPAWN) {
                fp_keeper_serve(events, &request);
                break;
            }
            if (request.message.type == FP_ISOLATE_KEEP)
                fp_keepers_start(events, request.message.fds[0], ++keepers);
            idleness_awaited |= request.message.type == FP_ISOLATE_AWAIT_IDLE;
            fp_message_clear(&request.message);
        }
        if (sources[0].revents)
            fp_keepers_tend(events);
        if (idleness_awaited && (sources[0].revents || sources[2].revents) &&
            !fp_keepers_any_busy()) {
            idleness_awaited = false;
            fp_wire_send(fp_server_socket, FP_ISOLATE_IDLE, &keepers, sizeof keepers);
        }
    }
    /* Tearing down takes longer than a short command does: let the server answer first. */
    poll(&(struct pollfd){ fp_server_socket, POLLRDHUP }, 1, -1);
    _exit(0);
}
