#include "tunnel/tunnel.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "tunnel/channel.h"

#define NO_LEADER UINT32_MAX

enum {
    MOST_UNSENT = 1 << 20,
    RESIZE_CHECK_MS = 100, /* nothing tells a slave that its master was resized */
};

typedef struct {
    int in, out;
    bool is_far;
    bool ended, garbled;
    uint32_t next_id;
    GPtrArray *channels;
    fp_backlog incoming, outgoing;
    char buffer[FP_LARGEST_PIECE];
} tunnel;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_CHANNEL(self, each)                         \
    for (guint at = 0; at < (self)->channels->len; at++) \
        for (fp_channel *each = (self)->channels->pdata[at]; each; each = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static fp_channel *find(const tunnel *self, uint32_t id)
{
    EACH_CHANNEL (self, channel)
        if (channel->id == id && !channel->done)
            return channel;
    return NULL;
}

static void post(tunnel *self, fp_piece_type type, uint32_t channel, const void *data, size_t size)
{
    fp_backlog_add(&self->outgoing, &(fp_piece){ type, channel, (uint32_t)size }, sizeof(fp_piece));
    if (size > 0)
        fp_backlog_add(&self->outgoing, data, size);
}

static void finish(tunnel *self, fp_channel *channel)
{
    if (!channel->done && !channel->closing)
        post(self, FP_PIECE_CLOSE, channel->id, NULL, 0);
    channel->done = true;
    /* Nothing would ever end a file otherwise. */
    EACH_CHANNEL (self, file)
        file->done |= file->kind == FP_END_FILE && file->leader == channel->id;
}

static int earlier_position(const fp_message *passed, size_t position)
{
    struct stat st, other;
    for (size_t i = 0; i < position && fstat(passed->fds[position], &st) == 0; i++)
        if (fstat(passed->fds[i], &other) == 0 && st.st_dev == other.st_dev &&
            st.st_ino == other.st_ino)
            return (int)i;
    return -1;
}

/* What comes beside a socket follows that one, and not the socket that brought both. */
static void open_channels(tunnel *self, const fp_channel *carrier, fp_message *passed)
{
    uint32_t leader = carrier->id;
    int earlier[FP_WIRE_MAX_FDS];
    for (size_t i = 0; i < passed->fd_count; i++)
        earlier[i] = earlier_position(passed, i);
    for (size_t i = 0; i < passed->fd_count; i++) {
        fp_opening opening = { self->next_id++, leader, { FP_END_AGAIN, (uint32_t)earlier[i] } };
        if (earlier[i] < 0)
            opening.end = fp_end_describe(passed->fds[i]);
        if (opening.end.kind == FP_END_SOCKET) {
            opening.leader = NO_LEADER;
            leader = opening.channel;
        }
        post(self, FP_PIECE_OPEN, carrier->id, &opening, sizeof opening);
        if (earlier[i] >= 0)
            continue;
        fp_channel *channel = fp_channel_new(opening.channel, opening.leader, opening.end.kind,
                                             fp_take_fd(&passed->fds[i]), false);
        channel->size = opening.end.size;
        g_ptr_array_add(self->channels, channel);
    }
}

static void send_data(tunnel *self, fp_channel *channel, const char *data, size_t size)
{
    post(self, FP_PIECE_DATA, channel->id, data, size);
    channel->in_flight += (int64_t)size;
}

/* Sends what has been written so far to the descriptors that follow a socket. */
static void send_followers(tunnel *self, const fp_channel *socket)
{
    EACH_CHANNEL (self, follower) {
        if (follower->leader != socket->id || follower->kind == FP_END_INPUT)
            continue;
        char piece[FP_LARGEST_PIECE];
        ssize_t size = 1;
        while (size > 0 && !follower->done &&
               follower->in_flight <= FP_OVERDRAFT - FP_LARGEST_PIECE)
            if ((size = fp_channel_read(follower, piece, NULL)) > 0)
                send_data(self, follower, piece, (size_t)size);
        if (size == 0)
            finish(self, follower);
    }
}

static void collect(tunnel *self, fp_channel *channel)
{
    fp_automessage fp_message passed = { 0 };
    ssize_t size = fp_channel_read(channel, self->buffer, self->is_far ? NULL : &passed);
    if (size == 0)
        finish(self, channel);
    if (size <= 0)
        return;
    if (self->is_far && channel->kind == FP_END_SOCKET)
        send_followers(self, channel);
    open_channels(self, channel, &passed);
    send_data(self, channel, self->buffer, (size_t)size);
}

static void imitate(tunnel *self, fp_channel *carrier, const fp_opening *opening)
{
    int passed = -1, kept = -1;
    if (carrier && opening->end.kind == FP_END_AGAIN)
        passed = fcntl(fp_channel_enclosed(carrier, opening->end.earlier), F_DUPFD_CLOEXEC, 0);
    else if (carrier)
        kept = fp_end_imitate(&opening->end, &passed);
    if (kept >= 0)
        g_ptr_array_add(self->channels, fp_channel_new(opening->channel, opening->leader,
                                                       opening->end.kind, kept, true));
    else
        post(self, FP_PIECE_CLOSE, opening->channel, NULL, 0);
    if (passed >= 0)
        fp_channel_enclose(carrier, passed);
    else if (carrier) /* a message must not arrive without its descriptors */
        finish(self, carrier);
}

static bool accept_data(tunnel *self, fp_channel *channel, const guint8 *data, size_t size)
{
    size_t held = channel->kind == FP_END_FILE ? channel->backlog.added
                                               : fp_backlog_size(&channel->backlog) + channel->owed;
    if (held + size > FP_OVERDRAFT || size == 0)
        return false;
    fp_backlog_add(&channel->backlog, data, size);
    if (!self->is_far && channel->kind == FP_END_SOCKET)
        EACH_CHANNEL (self, follower)
            if (follower->leader == channel->id)
                follower->awaited = follower->backlog.added;
    return true;
}

/* False if the other end broke the rules. A channel that is unknown has been closed here. */
static bool accept_piece(tunnel *self, fp_piece piece, const guint8 *data)
{
    union {
        uint32_t credit;
        fp_opening opening;
        struct winsize size;
    } body = { 0 };
    fp_channel *channel = find(self, piece.channel);
    if (piece.type == FP_PIECE_DATA)
        return !channel || accept_data(self, channel, data, piece.size);
    if (piece.size > sizeof body || (!self->is_far && piece.type > FP_PIECE_CLOSE))
        return false;
    memcpy(&body, data, piece.size);
    if (piece.type == FP_PIECE_OPEN)
        imitate(self, channel, &body.opening);
    else if (channel && piece.type == FP_PIECE_RESIZE)
        ioctl(channel->fd, TIOCSWINSZ, &body.size);
    else if (channel && piece.type == FP_PIECE_CLOSE)
        channel->closing = true;
    else if (channel)
        channel->in_flight = MAX(channel->in_flight - body.credit, 0);
    return true;
}

static void hear_stream(tunnel *self)
{
    fp_piece piece;
    ssize_t got = read(self->in, self->buffer, sizeof self->buffer);
    self->ended |= got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
    if (got > 0)
        fp_backlog_add(&self->incoming, self->buffer, (size_t)got);
    while (!self->ended && fp_backlog_size(&self->incoming) >= sizeof piece) {
        const guint8 *data = fp_backlog_data(&self->incoming);
        memcpy(&piece, data, sizeof piece);
        bool is_piece = piece.type >= FP_PIECE_DATA && piece.type <= FP_PIECE_RESIZE &&
                        piece.size <= FP_LARGEST_PIECE;
        if (is_piece && fp_backlog_size(&self->incoming) < sizeof piece + piece.size)
            return;
        if (is_piece && accept_piece(self, piece, data + sizeof piece))
            fp_backlog_take(&self->incoming, sizeof piece + piece.size);
        else
            self->ended = self->garbled = true;
    }
}

static void write_stream(tunnel *self)
{
    size_t size = fp_backlog_size(&self->outgoing);
    ssize_t written = size ? write(self->out, fp_backlog_data(&self->outgoing), size) : 0;
    /* If nobody reads, what they said last is still to be heard. */
    if (written < 0)
        written = errno == EAGAIN || errno == EINTR ? 0 : (ssize_t)size;
    fp_backlog_take(&self->outgoing, (size_t)written);
}

static bool is_held(const tunnel *self, const fp_channel *socket)
{
    if (socket->kind == FP_END_SOCKET && !socket->is_urgent)
        EACH_CHANNEL (self, follower)
            if (follower->leader == socket->id && !follower->done &&
                follower->backlog.taken < follower->awaited)
                return true;
    return false;
}

static void follow_size(tunnel *self, fp_channel *terminal)
{
    struct winsize size;
    if (ioctl(terminal->fd, TIOCGWINSZ, &size) == 0 &&
        memcmp(&size, &terminal->size, sizeof size) != 0) {
        terminal->size = size;
        post(self, FP_PIECE_RESIZE, terminal->id, &size, sizeof size);
    }
}

static void deliver(tunnel *self, fp_channel *channel)
{
    if (channel->done || is_held(self, channel))
        return;
    /* A socket or terminal that nobody reads may still have something to say. */
    bool is_over = !fp_channel_deliver(channel) && !channel->reads;
    if (is_over || (channel->closing && fp_backlog_size(&channel->backlog) == 0))
        finish(self, channel);
    else if (channel->owed >= FP_WINDOW / 4 && channel->kind != FP_END_FILE &&
             fp_backlog_size(&self->outgoing) < 2 * MOST_UNSENT) {
        post(self, FP_PIECE_CREDIT, channel->id, &channel->owed, sizeof channel->owed);
        channel->owed = 0;
    }
}

/* Followers are newer than their leaders, and so come first. */
static void deliver_all(tunnel *self)
{
    for (guint i = self->channels->len; i-- > 0;)
        deliver(self, self->channels->pdata[i]);
    for (guint i = self->channels->len; i-- > 0;)
        if (((fp_channel *)self->channels->pdata[i])->done)
            g_ptr_array_remove_index(self->channels, i);
}

static struct pollfd interest(const tunnel *self, const fp_channel *channel)
{
    bool may_send = channel->reads && !channel->closing && channel->in_flight < FP_WINDOW &&
                    fp_backlog_size(&self->outgoing) < MOST_UNSENT;
    bool has_backlog = fp_backlog_size(&channel->backlog) > 0 && !is_held(self, channel);
    short events = (short)((may_send ? POLLIN : 0) | (has_backlog ? POLLOUT : 0));
    /* A pipe that is only written says when its reader has gone. */
    return (struct pollfd){ events || !channel->reads ? channel->fd : -1, events };
}

static void turn(tunnel *self)
{
    guint count = self->channels->len;
    g_autofree struct pollfd *sources = g_new(struct pollfd, count + 2);
    int timeout = -1;
    for (guint i = 0; i < count; i++) {
        const fp_channel *channel = self->channels->pdata[i];
        sources[i] = interest(self, channel);
        if (!self->is_far && channel->kind == FP_END_TERMINAL)
            timeout = RESIZE_CHECK_MS;
    }
    sources[count] = (struct pollfd){ self->in, POLLIN };
    sources[count + 1] =
        (struct pollfd){ fp_backlog_size(&self->outgoing) ? self->out : -1, POLLOUT };
    if (poll(sources, count + 2, timeout) < 0)
        return;
    for (guint i = 0; i < count; i++) {
        fp_channel *channel = self->channels->pdata[i];
        if (!self->is_far && channel->kind == FP_END_TERMINAL)
            follow_size(self, channel);
        if (!channel->done && sources[i].events & POLLIN && sources[i].revents & ~POLLOUT)
            collect(self, channel);
        else if (!channel->reads && sources[i].revents & (POLLERR | POLLHUP))
            finish(self, channel);
    }
    if (sources[count].revents)
        hear_stream(self);
    deliver_all(self);
    write_stream(self);
}

void fp_tunnel_run(int in, int out, const int lines[FP_LINE_COUNT], int *state)
{
    bool is_far = !state;
    g_autofree tunnel *self = g_new0(tunnel, 1);
    g_autoptr(GPtrArray) channels = g_ptr_array_new_with_free_func((GDestroyNotify)fp_channel_free);
    self->in = in;
    self->out = out;
    self->is_far = is_far;
    self->channels = channels;
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
    for (; self->next_id < FP_LINE_COUNT; self->next_id++) {
        int line = lines[self->next_id];
        fcntl(line, F_SETFL, O_NONBLOCK);
        g_ptr_array_add(channels,
                        fp_channel_new(self->next_id, NO_LEADER, FP_END_SOCKET, line, is_far));
    }
    while (!self->ended)
        turn(self);
    fp_backlog_clear(&self->incoming);
    fp_backlog_clear(&self->outgoing);
    if (state)
        g_atomic_int_set(state, self->garbled ? FP_TUNNEL_GARBLED : FP_TUNNEL_CLOSED);
}
