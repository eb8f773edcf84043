#include "live/command/captured.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ttydefaults.h>

#include "base/fd.h"

enum {
    CONNECTION = 3,
    BELL,
    /* A pipe holds a megabyte at most; more comes from a process that was left running. */
    MOST_BYTES_DRAINED = 1 << 20,
    MOST_INPUT_WAITING = 1 << 20,
};

/* What the kernel gives a new terminal. */
static const fp_terminal usual_terminal = {
    .streams = { FP_STREAM_TERMINAL, FP_STREAM_TERMINAL, FP_STREAM_TERMINAL },
    .size = { .ws_row = 24, .ws_col = 80 },
    .modes = { .c_iflag = ICRNL | IXON | IUTF8,
               .c_oflag = OPOST | ONLCR,
               .c_cflag = B38400 | CS8 | CREAD,
               .c_lflag = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
               .c_cc = { [VINTR] = CINTR,
                         [VQUIT] = CQUIT,
                         [VERASE] = CERASE,
                         [VKILL] = CKILL,
                         [VEOF] = CEOF,
                         [VMIN] = CMIN,
                         [VSTART] = CSTART,
                         [VSTOP] = CSTOP,
                         [VSUSP] = CSUSP,
                         [VREPRINT] = CREPRINT,
                         [VWERASE] = CWERASE,
                         [VLNEXT] = CLNEXT } },
};

static bool has_terminal(const fp_captured *self)
{
    return fp_first_terminal(&self->attachment.terminal) >= 0;
}

static void watch(fp_captured *self, int fd, uint32_t events, uint32_t which)
{
    epoll_ctl(self->attachment.fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){ events, { .u32 = which } });
}

static void unwatch(fp_captured *self, uint32_t stream)
{
    epoll_ctl(self->attachment.fd, EPOLL_CTL_DEL, self->ends[stream], NULL);
}

static void announce(const fp_captured *self)
{
    if (self->progressed)
        self->progressed(self->context);
}

static void hand_over(fp_attachment *attachment, const fp_terminal *made, fp_streams *streams,
                      G_GNUC_UNUSED unsigned activity_interval_ms)
{
    fp_captured *self = (fp_captured *)attachment;
    int *far = streams->far;
    g_mutex_lock(&self->lock);
    if (has_terminal(self)) {
        self->ends[0] = fcntl(*far, F_DUPFD_CLOEXEC, 0);
        self->ends[1] = fp_take_fd(far);
    }
    for (uint32_t stream = 0; stream < 3; stream++) {
        if (made->streams[stream] == FP_STREAM_PIPE)
            self->ends[stream] = fp_take_fd(far++);
        if (self->ends[stream] >= 0)
            watch(self, self->ends[stream], stream ? EPOLLIN : EPOLLOUT, stream);
    }
    g_mutex_unlock(&self->lock);
    announce(self);
}

static void feed(fp_captured *self, bool hung_up)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    size_t left = self->input->len - self->input_sent;
    ssize_t sent = left ? write(self->ends[0], self->input->data + self->input_sent, left) : 0;
    bool is_broken = hung_up || (sent < 0 && errno != EAGAIN);
    self->input_sent += (size_t)MAX(sent, 0);
    self->input_ends |= is_broken;
    if (self->input_sent < self->input->len && !is_broken)
        return;
    unwatch(self, 0);
    /* Closing a master would hang the terminal up. */
    if (self->input_ends && !has_terminal(self))
        fp_close(&self->ends[0]);
}

/* Returns how much there was. */
static size_t collect(fp_captured *self, uint32_t stream)
{
    char chunk[1 << 16];
    if (self->ends[stream] < 0)
        return 0;
    ssize_t size = read(self->ends[stream], chunk, sizeof chunk);
    if (size > 0) {
        if (!self->diverted)
            fp_capture_add(&self->output[stream - 1], chunk, (size_t)size);
        if (self->wrote)
            self->wrote(self->context, (int)stream - 1, chunk, (size_t)size);
        announce(self);
    } else if (size == 0 || errno != EAGAIN) {
        unwatch(self, stream);
        fp_close(&self->ends[stream]);
    }
    return (size_t)MAX(size, 0);
}

static int next_signal(fp_captured *self)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    eventfd_read(self->bell, &(eventfd_t){ 0 });
    return GPOINTER_TO_INT(g_queue_pop_head(&self->signals));
}

static fp_caller_news hear(fp_attachment *attachment, int *signal_number)
{
    fp_captured *self = (fp_captured *)attachment;
    fp_caller_news news = FP_CALLER_NO_NEWS;
    struct epoll_event events[BELL + 1];
    for (int i = epoll_wait(attachment->fd, events, G_N_ELEMENTS(events), 0); i-- > 0;) {
        uint32_t which = events[i].data.u32;
        if (which == CONNECTION)
            return FP_CALLER_GONE;
        if (which == BELL) {
            *signal_number = next_signal(self);
            return FP_CALLER_SIGNALLED;
        }
        if (which == 0)
            feed(self, events[i].events & (EPOLLERR | EPOLLHUP));
        else if (collect(self, which))
            news = FP_CALLER_SAW_OUTPUT;
    }
    return news;
}

static void drain(fp_attachment *attachment)
{
    for (uint32_t stream = 1; stream < 3; stream++)
        for (size_t total = 0, size = 1; size > 0 && total < MOST_BYTES_DRAINED; total += size)
            size = collect((fp_captured *)attachment, stream);
}

static fp_captured *create(fp_stream_kind input, size_t output_limit, fp_error *err)
{
    int events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0) {
        fp_error_set_errno(err, "wait for output");
        return NULL;
    }
    fp_captured *self = g_new(fp_captured, 1);
    *self = (fp_captured){
        .attachment = { .terminal.streams = { input },
                        .fd = events,
                        .hand_over = hand_over,
                        .hear = hear,
                        .drain = drain },
        .output = { fp_capture_new(output_limit), fp_capture_new(output_limit) },
        .ends = { -1, -1, -1 },
        .input = g_byte_array_new(),
        .bell = -1,
    };
    return self;
}

fp_captured *fp_captured_new(const char *input, size_t input_size, size_t output_limit,
                             int connection, fp_error *err)
{
    fp_captured *self = create(input ? FP_STREAM_PIPE : FP_STREAM_NULL, output_limit, err);
    if (self) {
        g_byte_array_append(self->input, (const guint8 *)input, (guint)input_size);
        self->input_ends = true;
        watch(self, connection, EPOLLRDHUP, CONNECTION);
    }
    return self;
}

int fp_captured_allow_steering(fp_captured *self, fp_error *err)
{
    if ((self->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)) < 0)
        return fp_fail_errno(err, "create an eventfd");
    watch(self, self->bell, EPOLLIN, BELL);
    return 0;
}

fp_captured *fp_captured_new_steered(bool on_terminal, fp_error *err)
{
    g_autoptr(fp_captured) self = create(FP_STREAM_PIPE, 0, err);
    if (!self)
        return NULL;
    if (on_terminal)
        self->attachment.terminal = usual_terminal;
    return fp_captured_allow_steering(self, err) < 0 ? NULL : g_steal_pointer(&self);
}

void fp_captured_detach(fp_captured *self, int connection)
{
    epoll_ctl(self->attachment.fd, EPOLL_CTL_DEL, connection, NULL);
}

void fp_captured_free(fp_captured *captured)
{
    for (int stream = 0; stream < 3; stream++)
        fp_close(&captured->ends[stream]);
    fp_close(&captured->attachment.fd);
    fp_close(&captured->bell);
    fp_capture_clear(&captured->output[0]);
    fp_capture_clear(&captured->output[1]);
    g_byte_array_unref(captured->input);
    g_queue_clear(&captured->signals);
    g_mutex_clear(&captured->lock);
    g_free(captured);
}

/* On a terminal it is a key, which ends the input only at the start of a line. */
static void end_input(fp_captured *self)
{
    const GByteArray *input = self->input;
    bool in_a_line = input->len > 0 && !strchr("\n\r\4", input->data[input->len - 1]);
    if (has_terminal(self))
        g_byte_array_append(self->input, (const guint8[]){ CEOF, CEOF }, 1 + in_a_line);
    else
        self->input_ends = true;
}

int fp_captured_send(fp_captured *self, const char *data, size_t size, bool last, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    size_t waiting = self->input->len - self->input_sent;
    if (self->input_ends)
        return size ? fp_fail(err, FP_CONFLICT, "the command's input is closed") : 0;
    if (size > 0 && waiting > MOST_INPUT_WAITING)
        return fp_fail(err, FP_UNAVAILABLE,
                       "the command has yet to read %zu bytes of its input; try again later",
                       waiting);
    if (size > 0) {
        g_byte_array_remove_range(self->input, 0, (guint)self->input_sent);
        g_byte_array_append(self->input, (const guint8 *)data, (guint)size);
        self->input_sent = 0;
    }
    if (last)
        end_input(self);
    if (self->ends[0] >= 0)
        watch(self, self->ends[0], EPOLLOUT, 0);
    return 0;
}

int fp_captured_resize(fp_captured *self, struct winsize size, fp_error *err)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    if (!has_terminal(self))
        return fp_fail(err, FP_INVALID_ARGS, "the command has no terminal; start it with pty");
    return ioctl(self->ends[0], TIOCSWINSZ, &size) < 0 ? fp_fail_errno(err, "resize the terminal")
                                                       : 0;
}

void fp_captured_signal(fp_captured *self, int signal_number)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    if (g_queue_find(&self->signals, GINT_TO_POINTER(signal_number)))
        return;
    g_queue_push_tail(&self->signals, GINT_TO_POINTER(signal_number));
    eventfd_write(self->bell, 1);
}
