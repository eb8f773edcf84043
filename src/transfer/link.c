#include "transfer/link.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/fd.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef struct {
    uint32_t type, size;
} header;

enum {
    BUFFER_SIZE = 2 * FP_LARGEST_FRAME
};

struct fp_link {
    int in, out;
    fp_link_wait wait;
    void *context;
    bool is_torn;      /* a BULK was cut short, so anything more would be taken for its bytes */
    size_t queued;     /* in `outgoing` */
    size_t start, end; /* of what is unread in `incoming` */
    char outgoing[BUFFER_SIZE], incoming[BUFFER_SIZE];
};

fp_link *fp_link_new(int in, int out, fp_link_wait wait, void *context)
{
    fp_link *link = g_new(fp_link, 1); /* not zeroed: most calls touch one page of each buffer */
    link->in = in;
    link->out = out;
    link->wait = wait;
    link->context = context;
    link->is_torn = false;
    link->queued = link->start = link->end = 0;
    return link;
}

void fp_link_free(fp_link *link)
{
    g_free(link);
}

static int await(const fp_link *link, int fd, short event, fp_error *err)
{
    return link->wait ? link->wait(link->context, fd, event, err) : 0;
}

static int fill(fp_link *link, size_t needed, fp_error *err)
{
    if (link->end - link->start >= needed)
        return 0;
    memmove(link->incoming, link->incoming + link->start, link->end - link->start);
    link->end -= link->start;
    link->start = 0;
    while (link->end < needed) {
        if (await(link, link->in, POLLIN, err) < 0)
            return -1;
        /* Little past this frame, so that little is ever moved. */
        size_t wanted = needed - link->end + FP_LARGEST_FRAME / 8;
        ssize_t got = read(link->in, link->incoming + link->end, wanted);
        if (got == 0) {
            fp_error_set(err, FP_INTERRUPTED, "the file tool ended early; try again");
            err->errnum = EPIPE;
            return -1;
        }
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return fp_fail_errno(err, "hear from the file tool");
        link->end += MAX(got, 0);
    }
    return 0;
}

static int adopt_failure(const fp_frame *frame, fp_error *err)
{
    int64_t code;
    const char *message;
    if (fp_frame_open(frame, FP_FRAME_FAILED, &code, sizeof code, &message, 1, err) < 0)
        return -1;
    if (!*message)
        return fp_fail_garbled(err);
    bool is_plausible = code >= FP_INVALID_ARGS && code <= FP_UNAVAILABLE;
    return fp_fail(err, is_plausible ? (fp_code)code : FP_UNAVAILABLE, "%s", message);
}

static int next_frame(fp_link *link, fp_frame *frame, fp_error *err)
{
    header head;
    if (fill(link, sizeof head, err) < 0)
        return -1;
    memcpy(&head, link->incoming + link->start, sizeof head);
    if (head.size > FP_LARGEST_FRAME)
        return fp_fail_garbled(err);
    link->start += sizeof head;
    if (fill(link, head.size, err) < 0)
        return -1;
    *frame = (fp_frame){ head.type, link->incoming + link->start, head.size };
    link->start += head.size;
    return frame->type == FP_FRAME_FAILED ? adopt_failure(frame, err) : 0;
}

int fp_link_flush(fp_link *link, fp_error *err)
{
    size_t size = link->is_torn ? 0 : link->queued;
    link->queued = 0;
    for (size_t sent = 0; sent < size;) {
        fp_frame last;
        if (await(link, link->out, POLLOUT, err) < 0)
            return -1;
        ssize_t written = write(link->out, link->outgoing + sent, size - sent);
        /* An end that stops listening has said why. */
        if (written < 0 && errno == EPIPE)
            return next_frame(link, &last, err) < 0 ? -1 : fp_fail_garbled(err);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return fp_fail_errno(err, "reach the file tool");
        sent += MAX(written, 0);
    }
    return 0;
}

/* Where the next frame's body goes. */
static char *make_room(fp_link *link, size_t size, fp_error *err)
{
    if (size > FP_LARGEST_FRAME) {
        fp_error_set(err, FP_TOO_LARGE, "a path, glob or pattern is too long");
        return NULL;
    }
    if (link->queued + sizeof(header) + size > BUFFER_SIZE && fp_link_flush(link, err) < 0)
        return NULL;
    return link->outgoing + link->queued + sizeof(header);
}

static void enqueue(fp_link *link, fp_frame_type type, size_t size)
{
    memcpy(link->outgoing + link->queued, &(header){ type, (uint32_t)size }, sizeof(header));
    link->queued += sizeof(header) + size;
}

int fp_link_send(fp_link *link, fp_frame_type type, const void *head, size_t size,
                 const char *const *strings, fp_error *err)
{
    size_t total = size;
    for (const char *const *string = strings; string && *string; string++)
        total += strlen(*string) + 1;
    char *body = make_room(link, total, err);
    if (!body)
        return -1;
    if (size > 0)
        body = mempcpy(body, head, size);
    for (const char *const *string = strings; string && *string; string++)
        body = stpcpy(body, *string) + 1;
    enqueue(link, type, total);
    return 0;
}

int fp_link_send_end(fp_link *link, fp_error *err)
{
    return fp_link_send(link, FP_FRAME_END, NULL, 0, NULL, err);
}

int fp_link_send_data(fp_link *link, const char *data, size_t size, fp_error *err)
{
    for (size_t sent = 0; sent < size; sent += FP_LARGEST_FRAME)
        if (fp_link_send(link, FP_FRAME_DATA, data + sent, MIN(size - sent, FP_LARGEST_FRAME), NULL,
                         err) < 0)
            return -1;
    return 0;
}

int fp_link_send_content(fp_link *link, const char *data, size_t size, fp_error *err)
{
    return fp_link_send_data(link, data, size, err) < 0 ? -1 : fp_link_send_end(link, err);
}

ssize_t fp_link_send_from(fp_link *link, int fd, int64_t most, const char *path, fp_error *err)
{
    size_t wanted = MIN(most, FP_LARGEST_FRAME);
    char *body = make_room(link, wanted, err);
    if (!body)
        return -1;
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, body, wanted));
    if (got > 0)
        enqueue(link, FP_FRAME_DATA, got);
    return got < 0 ? fp_fail_errno(err, "read %s", path) : got;
}

/*
 * Only the sandbox's end splices a file into its pipe. The pipe then holds the file's own pages,
 * through which a sandbox could watch a host file change long after the copy.
 */
int fp_link_send_bulk(fp_link *link, int fd, int64_t count, const char *path, fp_error *err)
{
    if (fp_link_send(link, FP_FRAME_BULK, &count, sizeof count, NULL, err) < 0 ||
        fp_link_flush(link, err) < 0)
        return -1;
    for (ssize_t moved; count > 0; count -= moved) {
        if (!link->wait && (moved = splice(fd, NULL, link->out, NULL, count, 0)) > 0)
            continue;
        if ((moved = read(fd, link->outgoing, MIN(count, BUFFER_SIZE))) <= 0) {
            link->is_torn = true;
            return moved < 0 ? fp_fail_errno(err, "read %s", path)
                             : fp_fail(err, FP_CONFLICT, "%s shrank during the copy", path);
        }
        link->queued = moved;
        if (fp_link_flush(link, err) < 0)
            return -1;
    }
    return 0;
}

int fp_link_receive_bulk(fp_link *link, int fd, int64_t count, const char *path, fp_error *err)
{
    for (ssize_t moved; count > 0; count -= moved) {
        if (fd >= 0 && link->start == link->end) {
            if (await(link, link->in, POLLIN, err) < 0)
                return -1;
            moved = splice(link->in, NULL, fd, NULL, count, link->wait ? SPLICE_F_NONBLOCK : 0);
            if (moved > 0)
                continue;
        }
        /* This also finds out why a splice failed. */
        if (fill(link, 1, err) < 0)
            return -1;
        moved = MIN(count, (int64_t)(link->end - link->start));
        if (fd >= 0 && fp_write_all(fd, link->incoming + link->start, moved) < 0)
            return fp_fail_errno(err, "write %s", path);
        link->start += moved;
    }
    return 0;
}

int fp_link_receive(fp_link *link, fp_frame *frame, fp_error *err)
{
    return fp_link_flush(link, err) < 0 ? -1 : next_frame(link, frame, err);
}

int fp_frame_open(const fp_frame *frame, fp_frame_type type, void *head, size_t size,
                  const char **strings, size_t count, fp_error *err)
{
    if (frame->type != type || frame->size < size)
        return fp_fail_garbled(err);
    if (size > 0)
        memcpy(head, frame->data, size);
    const char *rest = frame->data + size, *end = frame->data + frame->size;
    for (size_t i = 0; i < count; i++) {
        const char *nul = memchr(rest, '\0', end - rest);
        if (!nul)
            return fp_fail_garbled(err);
        strings[i] = rest;
        rest = nul + 1;
    }
    return 0;
}

int fp_link_expect(fp_link *link, fp_frame_type type, void *head, size_t size, fp_error *err)
{
    fp_frame frame;
    return fp_link_receive(link, &frame, err) < 0
               ? -1
               : fp_frame_open(&frame, type, head, size, NULL, 0, err);
}

GString *fp_link_receive_content(fp_link *link, size_t most, fp_error *err)
{
    g_autoptr(GString) content = g_string_new(NULL);
    for (fp_frame frame; fp_link_receive(link, &frame, err) == 0;) {
        if (frame.type == FP_FRAME_END)
            return g_steal_pointer(&content);
        if (frame.type != FP_FRAME_DATA || content->len + frame.size > most) {
            (void)fp_fail_garbled(err);
            break;
        }
        g_string_append_len(content, frame.data, (gssize)frame.size);
    }
    return NULL;
}
