#include "environments/output.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/files.h"
#include "base/state.h"

enum {
    LOOK_UP_EVERY_NS = 50 * 1000 * 1000,
    LONGEST_LINE = 400,
    MOST_LINES_TOLD = 2000,
    LAST_LINES_TOLD = 200, /* at the end, of those that came after that */
    TAIL_BYTES = 700,
    MOST_READS_DRAINED = 64,
};

enum {
    PRODUCT,
    REMARKS
};

static void end_line(fp_install_output *self)
{
    g_autofree char *line = g_strstrip(g_utf8_make_valid(self->line->str, (gssize)self->line->len));
    g_autofree char *quoted = g_strconcat("| ", line, NULL);
    g_string_truncate(self->line, 0);
    if (!*line)
        return;
    if (self->lines_told++ < MOST_LINES_TOLD)
        self->onlooker->hear(self->onlooker->context, quoted);
    else
        g_queue_push_tail(&self->untold, g_strdup(quoted));
    if (self->untold.length > LAST_LINES_TOLD)
        g_free(g_queue_pop_head(&self->untold));
    g_string_append_printf(self->tail, " %s", self->tail->len ? quoted : line);
    if (self->tail->len > TAIL_BYTES)
        g_string_erase(self->tail, 0, (gssize)(self->tail->len - TAIL_BYTES));
}

static void take_remarks(fp_install_output *self, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] == '\n' || text[i] == '\r')
            end_line(self);
        else if (self->line->len < LONGEST_LINE)
            g_string_append_c(self->line, text[i]);
}

static int take_product(fp_install_output *self, const char *data, size_t size)
{
    if ((self->room -= (int64_t)size) < 0)
        return fp_fail(&self->failure, FP_FULL,
                       "the install is too large to keep: it may fill neither the disk limit nor "
                       "`forkpen env set --cache-size`");
    return fp_write_all(self->product, data, size) < 0
               ? fp_fail_errno(&self->failure, "write to %s", fp_state.path)
               : 0;
}

/* Returns whether there was anything. */
static bool collect(fp_install_output *self, int stream)
{
    char chunk[1 << 16];
    ssize_t size = self->ends[stream] < 0 ? -1 : read(self->ends[stream], chunk, sizeof chunk);
    if (size == 0) {
        epoll_ctl(self->attachment.fd, EPOLL_CTL_DEL, self->ends[stream], NULL);
        fp_close(&self->ends[stream]);
    } else if (size > 0 && stream == REMARKS) {
        take_remarks(self, chunk, (size_t)size);
    } else if (size > 0) {
        self->has_failed |= take_product(self, chunk, (size_t)size) < 0;
    }
    return size > 0;
}

static fp_caller_news hear(fp_attachment *attachment, G_GNUC_UNUSED int *signal_number)
{
    fp_install_output *self = (fp_install_output *)attachment;
    uint64_t ticks;
    collect(self, PRODUCT);
    collect(self, REMARKS);
    if (read(self->timer, &ticks, sizeof ticks) > 0 &&
        self->onlooker->is_cancelled(self->onlooker->context)) {
        fp_error_set(&self->failure, FP_INTERRUPTED, "the install was called off");
        self->has_failed = true;
    }
    return self->has_failed ? FP_CALLER_GONE : FP_CALLER_NO_NEWS;
}

static void drain(fp_attachment *attachment)
{
    fp_install_output *self = (fp_install_output *)attachment;
    for (int stream = PRODUCT; stream <= REMARKS; stream++)
        for (int i = 0; i < MOST_READS_DRAINED && collect(self, stream); i++)
            continue;
    end_line(self);
    if (self->lines_told > MOST_LINES_TOLD + LAST_LINES_TOLD)
        self->onlooker->hear(self->onlooker->context, "some lines are left out here");
    for (char *line; (line = g_queue_pop_head(&self->untold)); g_free(line))
        self->onlooker->hear(self->onlooker->context, line);
}

static int watch(const fp_install_output *self, int fd)
{
    return epoll_ctl(self->attachment.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN });
}

static void hand_over(fp_attachment *attachment, G_GNUC_UNUSED const fp_terminal *made,
                      fp_streams *streams, G_GNUC_UNUSED unsigned activity_interval_ms)
{
    fp_install_output *self = (fp_install_output *)attachment;
    for (int stream = PRODUCT; stream <= REMARKS; stream++)
        watch(self, self->ends[stream] = fp_take_fd(&streams->far[stream]));
}

fp_install_output *fp_install_output_new(const fp_onlooker *onlooker, int64_t most_bytes,
                                         fp_error *err)
{
    static const struct itimerspec often = { { 0, LOOK_UP_EVERY_NS }, { 0, LOOK_UP_EVERY_NS } };
    g_autoptr(fp_install_output) self = g_new(fp_install_output, 1);
    *self = (fp_install_output){
        .attachment = { .terminal.streams = { FP_STREAM_NULL, FP_STREAM_PIPE, FP_STREAM_PIPE },
                        .fd = epoll_create1(EPOLL_CLOEXEC),
                        .hand_over = hand_over,
                        .hear = hear,
                        .drain = drain },
        .product = openat(fp_state.scratch_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600),
        .onlooker = onlooker,
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
        .ends = { -1, -1 },
        .room = most_bytes,
        .line = g_string_new(NULL),
        .tail = g_string_new(NULL),
    };
    if (self->product >= 0 && timerfd_settime(self->timer, 0, &often, NULL) == 0 &&
        watch(self, self->timer) == 0)
        return g_steal_pointer(&self);
    fp_error_set_errno(err, "prepare an install");
    return NULL;
}

void fp_install_output_free(fp_install_output *self)
{
    fp_close(&self->attachment.fd);
    fp_close(&self->product);
    fp_close(&self->timer);
    fp_close(&self->ends[PRODUCT]);
    fp_close(&self->ends[REMARKS]);
    g_queue_clear_full(&self->untold, g_free);
    g_string_free(self->line, TRUE);
    g_string_free(self->tail, TRUE);
    g_free(self);
}

char *fp_install_output_last_words(const fp_install_output *self)
{
    return g_strstrip(g_utf8_make_valid(self->tail->str, (gssize)self->tail->len));
}
