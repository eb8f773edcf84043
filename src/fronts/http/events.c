/* Server-sent events. */
#include "sandbox/events.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "core/dispatch.h"
#include "fronts/http/routes.h"

enum {
    BATCH = 64,
    HEARTBEAT_US = 15 * G_USEC_PER_SEC,
};

typedef struct {
    fp_http_request *request;
    fp_id sandbox; /* empty for all */
    int64_t after;
    int bell;
    bool greeted, in_gap;
} follower;

static bool is_for(const follower *self, const fp_event *event)
{
    const fp_caller *caller = &self->request->access.caller;
    if (*self->sandbox.text && !g_str_equal(self->sandbox.text, event->sandbox.text))
        return false;
    return event->settings ? fp_caller_reaches(caller, event->settings)
                           : fp_caller_is_administrator(caller);
}

/* Returns whether there were any, for this caller or not. */
static bool append_events(follower *self, GString *out)
{
    bool gap;
    int64_t latest = fp_events_latest();
    g_autoptr(GPtrArray) events = fp_events_after(self->after, BATCH, &gap);
    if (gap && !self->in_gap)
        g_string_append(out, "event: gap\ndata: {}\n\n");
    self->in_gap = gap;
    if (events->len == 0)
        self->after = latest;
    for (guint i = 0; i < events->len; i++) {
        const fp_event *event = events->pdata[i];
        self->after = event->id;
        if (is_for(self, event))
            g_string_append_printf(out, "id: %" G_GINT64_FORMAT "\nevent: %s\ndata: %s\n\n",
                                   event->id, event->type, event->data);
    }
    return events->len > 0;
}

static bool next(void *context, GString *out)
{
    follower *self = context;
    fp_http_request *request = self->request;
    gint64 heartbeat = self->greeted ? g_get_monotonic_time() + HEARTBEAT_US : 0;
    struct pollfd sources[] = { { self->bell, POLLIN },
                                { request->closing, POLLIN },
                                { request->access.caller.connection, POLLRDHUP } };
    self->greeted = true;
    while (out->len == 0) {
        eventfd_read(self->bell, &(eventfd_t){ 0 });
        if (append_events(self, out) || out->len > 0)
            continue;
        /* An id alone is no event, but a client that has heard none can resume from it. */
        if (fp_poll_until(sources, G_N_ELEMENTS(sources), heartbeat) == 0)
            g_string_append_printf(out, "id: %" G_GINT64_FORMAT "\n\n", self->after);
        if (sources[1].revents || sources[2].revents)
            return false;
    }
    if (fp_http_token_stands(request))
        return true;
    g_string_truncate(out, 0);
    return false;
}

static void release(void *context)
{
    g_autofree follower *self = context;
    fp_events_withdraw(self->bell);
    fp_close(&self->bell);
}

static int read_start(const fp_http_request *request, int64_t *after, fp_error *err)
{
    const char *resumed = fp_http_header(request, "Last-Event-ID");
    const char *given = resumed ? resumed : fp_http_query(request, "after");
    return given && !g_ascii_string_to_signed(given, 10, 0, G_MAXINT64, after, NULL)
               ? fp_fail(err, FP_INVALID_ARGS, "'%.32s' is not the id of an event", given)
               : 0;
}

static void follow(fp_http_request *request)
{
    fp_error err;
    g_autoptr(json_t) args =
        json_pack("{so}", "sandbox", fp_json_bytes(fp_http_query(request, "sandbox")));
    g_autoptr(json_t) envelope = fp_dispatch(&request->access.caller, "event_position", args);
    const json_t *position = json_object_get(envelope, "result");
    if (!position) {
        fp_http_reply_envelope(request, envelope);
        return;
    }
    follower self = { request, .after = json_integer_value(json_object_get(position, "id")) };
    const char *only = json_string_value(json_object_get(position, "sandbox_id"));
    fp_id_parse(only ? only : "", &self.sandbox);
    if (read_start(request, &self.after, &err) < 0) {
        fp_http_refuse(request, 400, &err);
    } else if ((self.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) {
        fp_error_set_errno(&err, "follow events");
        fp_http_refuse(request, 503, &err);
    } else {
        fp_events_notify(self.bell);
        fp_http_reply_stream(request, "text/event-stream",
                             (fp_http_stream){ next, release, g_memdup2(&self, sizeof self) });
    }
}

const fp_http_route fp_route_events = { "GET", "/v1/events", follow };
