#include "isolate/shell/relay.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/fd.h"

enum {
    LARGEST_PIPE = 1 << 20
};

int fp_relay_open(fp_relay *relay, int to)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    *relay = (fp_relay){ ends[0], to, SIZE_MAX };
    return ends[1];
}

bool fp_relay_is_done(const fp_relay *relay)
{
    return relay->from < 0 || relay->left == 0;
}

struct pollfd fp_relay_awaited(const fp_relay *relay)
{
    if (fp_relay_is_done(relay))
        return (struct pollfd){ -1 };
    return relay->stalled ? (struct pollfd){ relay->to, POLLOUT }
                          : (struct pollfd){ relay->from, POLLIN };
}

static size_t unread(int pipe)
{
    int count = 0;
    ioctl(pipe, FIONREAD, &count);
    return (size_t)count;
}

void fp_relay_advance(fp_relay *relay)
{
    size_t most = relay->left < LARGEST_PIPE ? relay->left : LARGEST_PIPE;
    ssize_t moved = splice(relay->from, NULL, relay->to, NULL, most, SPLICE_F_NONBLOCK);
    bool must_wait = moved < 0 && errno == EAGAIN;
    relay->stalled = must_wait && unread(relay->from) > 0;
    if (moved > 0)
        relay->left -= (size_t)moved;
    else if (!must_wait)
        fp_close(&relay->from); /* which gives the writer the SIGPIPE that it would get outside */
    else if (!relay->stalled && relay->left <= LARGEST_PIPE)
        relay->left = 0; /* another reader took what was counted */
}

void fp_relay_cut(fp_relay *relay)
{
    relay->left = unread(relay->from);
}

void fp_relay_close(fp_relay *relay, int sink)
{
    if (!fp_relay_is_done(relay)) {
        fcntl(relay->to, F_SETPIPE_SZ, LARGEST_PIPE);
        fp_relay_advance(relay);
    }
    struct epoll_event readable = { EPOLLIN, { .fd = relay->from } };
    if (relay->from >= 0 && epoll_ctl(sink, EPOLL_CTL_ADD, relay->from, &readable) < 0)
        fp_close(&relay->from);
}

void fp_relay_discard(int sink)
{
    char ignored[1 << 16];
    struct epoll_event event;
    if (epoll_wait(sink, &event, 1, 0) == 1 && read(event.data.fd, ignored, sizeof ignored) == 0) {
        epoll_ctl(sink, EPOLL_CTL_DEL, event.data.fd, NULL);
        close(event.data.fd);
    }
}
