#include "isolate/dispatch.h"

#include <poll.h>

#include "base/fd.h"
#include "isolate/failure.h"
#include "isolate/keepers.h"

void fp_init_dispatch(const fp_keeper_events *events)
{
    uint32_t keepers = 0;
    bool idleness_awaited = false;
    fp_keeper_events awaited = *events;
    for (;;) {
        fp_keeper_news news = fp_keeper_await(&awaited);
        if (news.of_server) {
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
        if (news.of_children)
            fp_keepers_tend(events);
        if (idleness_awaited && (news.of_children || news.of_server) && !fp_keepers_any_busy()) {
            idleness_awaited = false;
            fp_wire_send(fp_server_socket, FP_ISOLATE_IDLE, &keepers, sizeof keepers);
        }
    }
    /* Tearing down takes longer than a short command does: let the server answer first. */
    poll(&(struct pollfd){ fp_server_socket, POLLRDHUP }, 1, -1);
    _exit(0);
}
