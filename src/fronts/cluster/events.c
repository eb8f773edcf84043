/*
 * The events of all members as one stream. Their ids have no common order, so a client that comes
 * back is told of a gap. The stream ends when a member comes or goes.
 */
#include "base/clock.h"
#include "cluster/peers.h"
#include "cluster/relay.h"
#include "fronts/cluster/doors.h"

typedef struct {
    fp_http_request *request;
    json_t *members;
    GPtrArray *relays, *unfinished; /* of each member */
    bool owes_gap;
} merger;

static void free_string(void *text)
{
    g_string_free(text, TRUE);
}

static void release(void *context)
{
    g_autofree merger *self = context;
    for (guint i = 0; i < self->relays->len; i++)
        fp_relay_cancel(self->relays->pdata[i]);
    g_ptr_array_unref(self->relays);
    g_ptr_array_unref(self->unfinished);
    json_decref(self->members);
}

static bool pass_whole_events(fp_relay *relay, GString *unfinished, GString *out)
{
    bool goes_on = fp_relay_read(relay, unfinished);
    const char *end = g_strrstr(unfinished->str, "\n\n");
    gssize whole = end ? end + 2 - unfinished->str : 0;
    g_string_append_len(out, unfinished->str, whole);
    g_string_erase(unfinished, 0, whole);
    return goes_on;
}

static bool next(void *context, GString *out)
{
    fp_error ignored;
    merger *self = context;
    if (self->owes_gap) {
        self->owes_gap = false;
        g_string_append(out, "event: gap\ndata: {}\n\n");
        return true;
    }
    guint count = self->relays->len;
    g_autofree struct pollfd *sources = g_new(struct pollfd, count + 2);
    for (guint i = 0; i < count; i++)
        sources[i] = (struct pollfd){ fp_relay_output(self->relays->pdata[i]), POLLIN };
    sources[count] = (struct pollfd){ self->request->closing, POLLIN };
    sources[count + 1] = (struct pollfd){ self->request->access.caller.connection, POLLRDHUP };
    fp_poll_until(sources, count + 2, fp_deadline(g_get_monotonic_time(), 1));
    bool goes_on = !sources[count].revents && !sources[count + 1].revents;
    for (guint i = 0; i < count; i++)
        if (sources[i].revents)
            goes_on &= pass_whole_events(self->relays->pdata[i], self->unfinished->pdata[i], out);
    g_autoptr(json_t) members = fp_peers(true, &ignored);
    return goes_on && json_equal(members, self->members);
}

/* Returns once it listens, so that the client misses nothing after the reply. */
static fp_relay *listen_to(const json_t *member, const fp_http_request *request)
{
    fp_error ignored;
    g_autoptr(GString) nothing = g_string_new(NULL);
    GStrv headers = g_new0(char *, 2);
    headers[0] = g_strconcat("Authorization: ", fp_http_header(request, "Authorization"), NULL);
    g_autoptr(fp_relay) relay = fp_relay_start(member, "GET", "/v1/events", headers, 0, &ignored);
    return relay && fp_relay_read(relay, nothing) ? g_steal_pointer(&relay) : NULL;
}

static void follow(fp_http_request *request)
{
    fp_error err;
    merger self = { request, fp_peers(true, &err),
                    .owes_gap = fp_http_header(request, "Last-Event-ID") ||
                                fp_http_query(request, "after") };
    if (!self.members) {
        fp_http_refuse(request, 503, &err);
        return;
    }
    self.relays = g_ptr_array_new_with_free_func((GDestroyNotify)fp_relay_free);
    self.unfinished = g_ptr_array_new_with_free_func(free_string);
    for (size_t i = 0; i < json_array_size(self.members); i++) {
        fp_relay *relay = listen_to(json_array_get(self.members, i), request);
        self.owes_gap |= !relay;
        if (!relay)
            continue;
        g_ptr_array_add(self.relays, relay);
        g_ptr_array_add(self.unfinished, g_string_new(NULL));
    }
    fp_http_reply_stream(request, "text/event-stream",
                         (fp_http_stream){ next, release, g_memdup2(&self, sizeof self) });
}

const fp_http_route fp_route_cluster_events = { .answer = follow };
