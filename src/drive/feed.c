#include "drive/feed.h"

#include <poll.h>

#include "base/stopping.h"
#include "sandbox/events.h"

void fp_feed(const fp_caller *caller, const char *type, json_t *data)
{
    if (caller->stream) {
        g_autoptr(json_t) event = json_pack("{ss}", "event", type);
        json_object_update(event, data);
        g_autofree char *line = fp_json_text(event, JSON_COMPACT);
        flockfile(caller->stream);
        fprintf(caller->stream, "%s\n", line);
        fflush(caller->stream);
        funlockfile(caller->stream);
    }
    fp_events_publish(type, NULL, data);
}

bool fp_caller_is_gone(const fp_caller *caller)
{
    struct pollfd sources[] = { { caller->connection, POLLRDHUP }, { fp_stopping_fd(), POLLIN } };
    return poll(sources, G_N_ELEMENTS(sources), 0) > 0;
}
