#include "fronts/mcp/lines.h"

#include <limits.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/later.h"
#include "base/stopping.h"
#include "base/units.h"

enum {
    CHUNK = 64 << 10
};

typedef struct {
    fp_mcp_peer peer; /* first, so that its method can find the rest */
    int input, output;
    GString *line;
    bool line_is_too_long;
} transport;

/* Returns the events of `fd`, which are none at the deadline, or -1 if the session is over. */
static int await(const transport *self, int fd, short events, gint64 deadline)
{
    struct pollfd sources[] = { { fd, events },
                                { self->output },
                                { self->peer.service.agent.connection, POLLRDHUP },
                                { fp_stopping_fd(), POLLIN } };
    fp_poll_until(sources, G_N_ELEMENTS(sources), deadline);
    return sources[1].revents || sources[2].revents || sources[3].revents ? -1 : sources[0].revents;
}

/* The descriptor is shared, so it has to stay blocking: each piece is one that cannot block. */
static void send_line(fp_mcp_peer *peer, const char *text, G_GNUC_UNUSED const json_t *response)
{
    const transport *self = (transport *)peer;
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    for (size_t sent = 0, size = strlen(line); sent < size;) {
        if (await(self, self->output, POLLOUT, G_MAXINT64) < 0)
            return;
        ssize_t written = write(self->output, line + sent, MIN(size - sent, PIPE_BUF));
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return;
        sent += (size_t)MAX(written, 0);
    }
}

static void end_line(transport *self)
{
    g_autoptr(GString) line = g_steal_pointer(&self->line);
    g_auto(fp_mcp_message) message = { 0 };
    json_t *refusal = NULL;
    self->line = g_string_new(NULL);
    if (self->line_is_too_long)
        refusal = fp_mcp_error(NULL, FP_RPC_BAD_REQUEST, "a message may be %s at most",
                               fp_format_size(FP_MCP_MAX_MESSAGE).text);
    else if (strspn(line->str, " \t\r") == line->len)
        return;
    else
        refusal = fp_mcp_parse(line->str, line->len, &message);
    self->line_is_too_long = false;
    if (refusal)
        fp_mcp_peer_send(&self->peer, refusal);
    else
        fp_mcp_peer_receive(&self->peer, &message);
}

/* Returns false at the end of the input. */
static bool read_more(transport *self)
{
    char chunk[CHUNK];
    ssize_t size = read(self->input, chunk, sizeof chunk);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    for (const char *at = chunk, *end = chunk + MAX(size, 0); at < end;) {
        const char *newline = memchr(at, '\n', end - at), *stop = newline ? newline : end;
        self->line_is_too_long |= self->line->len + (stop - at) > FP_MCP_MAX_MESSAGE;
        if (!self->line_is_too_long)
            g_string_append_len(self->line, at, stop - at);
        if (newline)
            end_line(self);
        at = newline ? newline + 1 : end;
    }
    if (size <= 0)
        end_line(self);
    return size > 0;
}

static gint64 next_tick(void)
{
    return g_get_monotonic_time() + FP_MCP_PROGRESS_INTERVAL_US;
}

static void converse(transport *self)
{
    fp_mcp_peer *peer = &self->peer;
    for (bool is_open = true; is_open;) {
        int events =
            await(self, self->input, POLLIN, fp_mcp_peer_tick(peer) ? next_tick() : G_MAXINT64);
        if (events < 0)
            return;
        is_open = !events || read_more(self);
    }
    /* Whoever pipes requests in still wants the answers. */
    fp_mcp_peer_stop_asking(peer);
    while (fp_mcp_peer_tick(peer)) {
        if (await(self, peer->bell, POLLIN, next_tick()) < 0)
            return;
        eventfd_read(peer->bell, &(eventfd_t){ 0 });
    }
}

int fp_mcp_serve_stdio(const fp_mcp_service *service, int input, int output, fp_error *err)
{
    transport self = { { *service, g_strdup(fp_id_new().text), .send = send_line },
                       input,
                       output,
                       g_string_new(NULL) };
    /* What making the sandbox left for later would otherwise wait for the session's end. */
    fp_later_hand_off();
    int status = fp_mcp_peer_open(&self.peer, err);
    if (status == 0)
        converse(&self);
    if (poll(&(struct pollfd){ fp_stopping_fd(), POLLIN }, 1, 0) > 0)
        status = fp_fail(err, FP_INTERRUPTED,
                         "the server was stopped; start `forkpen mcp` again to go on");
    fp_mcp_peer_close(&self.peer);
    g_string_free(self.line, TRUE);
    return status;
}
