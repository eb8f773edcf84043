#include "live/captured.h"

#include <sys/epoll.h>

#include "base/fd.h"

enum {
    CONNECTION = 3,
    /* A pipe holds a megabyte at most; more comes from a process that was left running. */
    MOST_CHUNKS_DRAINED = 16,
};

static void watch(fp_captured *self, int fd, uint32_t events, uint32_t which)
{
    epoll_ctl(self->attachment.fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){ events, { .u32 = which } });
}

static void close_pipe(fp_captured *self, uint32_t stream)
{
    epoll_ctl(self->attachment.fd, EPOLL_CTL_DEL, self->pipes[stream], NULL);
    fp_close(&self->pipes[stream]);
}

static void hand_over(fp_attachment *attachment, const fp_terminal *made, fp_streams *streams,
                      G_GNUC_UNUSED unsigned activity_interval_ms)
{
    fp_captured *self = (fp_captured *)attachment;
    int *far = streams->far;
    for (uint32_t stream = 0; stream < 3; stream++) {
        if (made->streams[stream] != FP_STREAM_PIPE)
            continue;
        self->pipes[stream] = fp_take_fd(far++);
        watch(self, self->pipes[stream], stream ? EPOLLIN : EPOLLOUT, stream);
    }
}

static void feed(fp_captured *self)
{
    ssize_t sent = write(self->pipes[0], self->input, self->input_left);
    if (sent > 0) {
        self->input += sent;
        self->input_left -= (size_t)sent;
    }
    if (self->input_left == 0 || (sent < 0 && errno != EAGAIN))
        close_pipe(self, 0);
}

/* Returns whether there was anything. */
static bool collect(fp_captured *self, uint32_t stream)
{
    char chunk[1 << 16];
    ssize_t size = self->pipes[stream] < 0 ? -1 : read(self->pipes[stream], chunk, sizeof chunk);
    if (size > 0)
        fp_capture_add(&self->output[stream - 1], chunk, (size_t)size);
    else if (size == 0)
        close_pipe(self, stream);
    return size > 0;
}

static fp_caller_news hear(fp_attachment *attachment, G_GNUC_UNUSED int *signal_number)
{
    fp_captured *self = (fp_captured *)attachment;
    fp_caller_news news = FP_CALLER_NO_NEWS;
    struct epoll_event events[CONNECTION + 1];
    for (int i = epoll_wait(attachment->fd, events, G_N_ELEMENTS(events), 0); i-- > 0;) {
        uint32_t which = events[i].data.u32;
        if (which == CONNECTION)
            return FP_CALLER_GONE;
        if (which == 0)
            feed(self);
        else if (collect(self, which))
            news = FP_CALLER_SAW_OUTPUT;
    }
    return news;
}

static void drain(fp_attachment *attachment)
{
    for (uint32_t stream = 1; stream < 3; stream++)
        for (int i = 0; i < MOST_CHUNKS_DRAINED && collect((fp_captured *)attachment, stream); i++)
            ;
}

fp_captured *fp_captured_new(const char *input, size_t input_size, size_t output_limit,
                             int connection, fp_error *err)
{
    int events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0) {
        fp_error_set_errno(err, "wait for output");
        return NULL;
    }
    fp_captured *self = g_new(fp_captured, 1);
    *self = (fp_captured){
        .attachment = { .terminal.streams = { input ? FP_STREAM_PIPE : FP_STREAM_NULL },
                        .fd = events,
                        .hand_over = hand_over,
                        .hear = hear,
                        .drain = drain },
        .input = input,
        .input_left = input_size,
        .pipes = { -1, -1, -1 },
        .output = { fp_capture_new(output_limit), fp_capture_new(output_limit) },
    };
    watch(self, connection, EPOLLRDHUP, CONNECTION);
    return self;
}

void fp_captured_free(fp_captured *captured)
{
    for (int stream = 0; stream < 3; stream++)
        fp_close(&captured->pipes[stream]);
    fp_close(&captured->attachment.fd);
    fp_capture_clear(&captured->output[0]);
    fp_capture_clear(&captured->output[1]);
    g_free(captured);
}
