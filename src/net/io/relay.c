#include "net/io/relay.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/fd.h"

enum {
    PIPE_SIZE = 512 << 10,
    /* Pipes count towards an allowance that all of the user's programs share. */
    MOST_PIPES = 16,
    HALF_CLOSED_S = 300,
};

typedef struct {
    fp_stream *from, *to;
    uint64_t wanted; /* still to be read */
    int pipe[2];
    size_t piped;
} flow;

static gint pipes_in_use;

static flow flow_between(fp_stream *from, fp_stream *to, uint64_t size)
{
    return (flow){ from, to, size, { -1, -1 } };
}

static void give_up_pipe(flow *way)
{
    if (way->pipe[0] >= 0)
        g_atomic_int_add(&pipes_in_use, -1);
    fp_close(&way->pipe[0]);
    fp_close(&way->pipe[1]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(flow, give_up_pipe)

static void seek_pipe(flow *way)
{
    if (g_atomic_int_add(&pipes_in_use, 1) < MOST_PIPES &&
        pipe2(way->pipe, O_CLOEXEC | O_NONBLOCK) == 0)
        fcntl(way->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
    else
        g_atomic_int_add(&pipes_in_use, -1);
}

static bool is_loaded(const flow *way)
{
    return way->piped > 0 || (way->wanted > 0 && fp_stream_buffered(way->from) > 0);
}

static bool is_over(const flow *way)
{
    return way->wanted == 0 && way->piped == 0;
}

static struct pollfd awaited_by(const flow *way)
{
    return is_loaded(way) ? (struct pollfd){ way->to->fd, POLLOUT }
                          : (struct pollfd){ is_over(way) ? -1 : way->from->fd, POLLIN };
}

static ssize_t load(flow *way)
{
    fp_stream *from = way->from;
    if (way->pipe[0] >= 0) {
        ssize_t got = splice(from->fd, NULL, way->pipe[1], NULL, MIN(way->wanted, PIPE_SIZE),
                             SPLICE_F_NONBLOCK);
        way->piped = (size_t)MAX(got, 0);
        way->wanted -= way->piped;
        return got;
    }
    ssize_t got = recv(from->fd, from->data, FP_STREAM_BUFFER, MSG_DONTWAIT);
    from->start = 0;
    from->end = (size_t)MAX(got, 0);
    if (got == FP_STREAM_BUFFER)
        seek_pipe(way);
    return got;
}

static ssize_t unload(flow *way)
{
    fp_stream *from = way->from;
    if (way->piped > 0) {
        ssize_t sent = splice(way->pipe[0], NULL, way->to->fd, NULL, way->piped, SPLICE_F_NONBLOCK);
        way->piped -= (size_t)MAX(sent, 0);
        return sent;
    }
    ssize_t sent = send(way->to->fd, from->data + from->start,
                        MIN(fp_stream_buffered(from), way->wanted), MSG_DONTWAIT | MSG_NOSIGNAL);
    from->start += (size_t)MAX(sent, 0);
    way->wanted -= (size_t)MAX(sent, 0);
    return sent;
}

/* Returns 0 if the source has ended, and otherwise 1 or -1. */
static int advance(flow *way)
{
    ssize_t moved = is_loaded(way) ? 1 : load(way);
    if (moved == 0)
        return 0;
    if (moved > 0)
        moved = unload(way);
    return moved >= 0 || errno == EAGAIN ? 1 : -1;
}

static int run_tunnel(flow *ways[2], fp_patience patience)
{
    while (!is_over(ways[0]) || !is_over(ways[1])) {
        struct pollfd sources[] = { awaited_by(ways[0]), awaited_by(ways[1]) };
        if (fp_await(&patience, sources, 2) < 0)
            return -1;
        for (int i = 0; i < 2; i++) {
            int status = sources[i].revents ? advance(ways[i]) : 1;
            if (status < 0)
                return -1;
            if (status == 0) {
                ways[i]->wanted = 0;
                shutdown(ways[i]->to->fd, SHUT_WR);
                patience.silence_s = HALF_CLOSED_S;
            }
        }
    }
    return 0;
}

void fp_relay_tunnel(fp_stream *one, fp_stream *other)
{
    g_auto(flow) there = flow_between(one, other, UINT64_MAX);
    g_auto(flow) back = flow_between(other, one, UINT64_MAX);
    fp_patience patience = { one->patience->cut, one->patience->caller, G_MAXINT64 };
    if (fp_stream_flush(one) == 0 && fp_stream_flush(other) == 0 &&
        run_tunnel((flow *[]){ &there, &back }, patience) == 0)
        return;
    /* A reset would take with it the rest of what had come whole. */
    if (!is_over(&back))
        fp_stream_abort(one);
    if (!is_over(&there))
        fp_stream_abort(other);
}

int fp_relay_exactly(fp_stream *from, fp_stream *to, uint64_t size)
{
    g_auto(flow) way = flow_between(from, to, size);
    if (fp_stream_flush(to) < 0)
        return -1;
    while (!is_over(&way)) {
        struct pollfd source = awaited_by(&way);
        int status = fp_await(from->patience, &source, 1) < 0 ? -1 : advance(&way);
        if (status == 0)
            errno = ECONNRESET;
        if (status <= 0)
            return -1;
    }
    return 0;
}
