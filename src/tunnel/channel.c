#include "tunnel/channel.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "isolate/protocol.h"

typedef struct {
    uint64_t position;
    fp_message message; /* for its descriptors */
} parcel;

typedef union {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(FP_WIRE_MAX_FDS * sizeof(int))];
} fd_space;

void fp_backlog_add(fp_backlog *backlog, const void *data, size_t size)
{
    if (!backlog->bytes)
        backlog->bytes = g_byte_array_new();
    g_byte_array_append(backlog->bytes, data, (guint)size);
    backlog->added += size;
}

void fp_backlog_take(fp_backlog *backlog, size_t size)
{
    backlog->taken += size;
    backlog->start += size;
    if (backlog->start > 0 && backlog->start >= fp_backlog_size(backlog)) {
        g_byte_array_remove_range(backlog->bytes, 0, (guint)backlog->start);
        backlog->start = 0;
    }
}

void fp_backlog_clear(fp_backlog *backlog)
{
    g_clear_pointer(&backlog->bytes, g_byte_array_unref);
}

fp_channel *fp_channel_new(uint32_t id, uint32_t leader, fp_end_kind kind, int fd, bool is_far)
{
    bool goes_both_ways = kind == FP_END_SOCKET || kind == FP_END_TERMINAL;
    fp_channel channel = { id, leader, kind, fd,
                           goes_both_ways || kind == (is_far ? FP_END_OUTPUT : FP_END_INPUT) };
    return g_memdup2(&channel, sizeof channel);
}

static void free_parcel(void *data)
{
    fp_message_clear(&((parcel *)data)->message);
    g_free(data);
}

void fp_channel_free(fp_channel *channel)
{
    fp_close(&channel->fd);
    fp_backlog_clear(&channel->backlog);
    g_queue_clear_full(&channel->parcels, free_parcel);
    g_free(channel);
}

static ssize_t read_header(int socket, char *buffer, size_t size, fp_message *passed)
{
    fd_space space;
    struct iovec part = { buffer, size };
    struct msghdr packet = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space
    };
    ssize_t got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *control = got > 0 ? CMSG_FIRSTHDR(&packet) : NULL;
    if (control) {
        passed->fd_count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(passed->fds, space.bytes + CMSG_LEN(0), passed->fd_count * sizeof(int));
    }
    return got > 0 && (got != (ssize_t)size || packet.msg_flags & MSG_CTRUNC) ? 0 : got;
}

/* One message at a time, or descriptors would arrive with the bytes of an earlier one. */
static ssize_t read_message(fp_channel *channel, char *buffer, fp_message *passed)
{
    uint32_t head[2];
    ssize_t size = 0;
    if (channel->unread == 0) {
        if ((size = read_header(channel->fd, buffer, sizeof head, passed)) <= 0)
            return size;
        memcpy(head, buffer, sizeof head);
        channel->unread = head[1];
    }
    size_t wanted = MIN(channel->unread, FP_LARGEST_PIECE - (size_t)size);
    ssize_t more = wanted ? read(channel->fd, buffer + size, wanted) : 0;
    if (more <= 0)
        return size ? size : more;
    channel->unread -= (uint32_t)more;
    const uint32_t kill[] = { FP_ISOLATE_SIGNAL, sizeof(int32_t), SIGKILL };
    channel->is_urgent |= size + more == sizeof kill && memcmp(buffer, kill, sizeof kill) == 0;
    return size + more;
}

ssize_t fp_channel_read(fp_channel *channel, char *buffer, fp_message *passed)
{
    if (channel->kind == FP_END_FILE) {
        ssize_t got = pread(channel->fd, buffer, FP_LARGEST_PIECE, channel->offset);
        channel->offset += MAX(got, 0);
        return got > 0 ? got : -1;
    }
    ssize_t got = passed && channel->kind == FP_END_SOCKET
                      ? read_message(channel, buffer, passed)
                      : read(channel->fd, buffer, FP_LARGEST_PIECE);
    return got < 0 && errno != EAGAIN && errno != EINTR ? 0 : got;
}

void fp_channel_enclose(fp_channel *channel, int fd)
{
    parcel *last = g_queue_peek_tail(&channel->parcels);
    if (!last || last->position != channel->backlog.added) {
        last = g_memdup2(&(parcel){ channel->backlog.added }, sizeof *last);
        g_queue_push_tail(&channel->parcels, last);
    }
    if (last->message.fd_count < FP_WIRE_MAX_FDS)
        last->message.fds[last->message.fd_count++] = fd;
}

int fp_channel_enclosed(const fp_channel *channel, uint32_t position)
{
    const parcel *last = channel->parcels.tail ? channel->parcels.tail->data : NULL;
    return last && position < last->message.fd_count ? last->message.fds[position] : -1;
}

static ssize_t send_parcel(fp_channel *channel, size_t size)
{
    const fp_message *fds = &((parcel *)g_queue_peek_head(&channel->parcels))->message;
    size_t length = fds->fd_count * sizeof(int);
    fd_space space = { .bytes = { 0 } };
    space.alignment = (struct cmsghdr){ CMSG_LEN(length), SOL_SOCKET, SCM_RIGHTS };
    memcpy(space.bytes + CMSG_LEN(0), fds->fds, length);
    struct iovec part = { (void *)fp_backlog_data(&channel->backlog), size };
    struct msghdr packet = { .msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = CMSG_SPACE(length) };
    ssize_t sent = sendmsg(channel->fd, &packet, MSG_NOSIGNAL);
    if (sent > 0)
        free_parcel(g_queue_pop_head(&channel->parcels));
    return sent;
}

static ssize_t write_some(fp_channel *channel)
{
    const fp_backlog *backlog = &channel->backlog;
    const parcel *next = g_queue_peek_head(&channel->parcels);
    bool has_parcel = next && next->position == backlog->taken;
    if (has_parcel)
        next = g_queue_peek_nth(&channel->parcels, 1);
    size_t size = (next ? next->position : backlog->added) - backlog->taken;
    if (has_parcel)
        return send_parcel(channel, size);
    /* A file's offset is shared with whoever is to read it. */
    return channel->kind == FP_END_FILE
               ? pwrite(channel->fd, fp_backlog_data(backlog), size, (off_t)backlog->taken)
               : write(channel->fd, fp_backlog_data(backlog), size);
}

bool fp_channel_deliver(fp_channel *channel)
{
    while (fp_backlog_size(&channel->backlog) > 0) {
        ssize_t written = write_some(channel);
        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            return true;
        size_t size = written > 0 ? (size_t)written : fp_backlog_size(&channel->backlog);
        fp_backlog_take(&channel->backlog, size);
        channel->owed += (uint32_t)size;
        if (written <= 0)
            return false;
    }
    return true;
}
