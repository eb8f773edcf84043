#include "net/io/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/clock.h"
#include "base/fd.h"

int fp_await(const fp_patience *patience, struct pollfd *sources, size_t count)
{
    struct pollfd all[2 + FP_MOST_AWAITED] = { { patience->cut, POLLIN }, { patience->caller } };
    gint64 now = g_get_monotonic_time();
    gint64 deadline = MIN(patience->deadline, fp_deadline(now, patience->silence_s));
    memcpy(all + 2, sources, count * sizeof *sources);
    int ready = now < deadline ? TEMP_FAILURE_RETRY(fp_poll_until(all, 2 + count, deadline)) : 0;
    memcpy(sources, all + 2, count * sizeof *sources);
    if (ready > 0 && !all[0].revents && !all[1].revents)
        return 0;
    if (ready >= 0)
        errno = ready ? ECANCELED : ETIMEDOUT;
    return -1;
}

fp_stream *fp_stream_new(int socket, const fp_patience *patience)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    fp_stream stream = { socket, .patience = patience, .data = g_malloc(FP_STREAM_BUFFER),
                         .unsent = g_string_new(NULL) };
    return g_memdup2(&stream, sizeof stream);
}

void fp_stream_free(fp_stream *stream)
{
    /* An error left in the thread's queue would fail the next wait of its other stream. */
    if (stream->tls && SSL_is_init_finished(stream->tls) && SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
    SSL_free(stream->tls);
    fp_close(&stream->fd);
    g_free(stream->data);
    g_string_free(stream->unsent, TRUE);
    g_free(stream);
}

void fp_stream_abort(fp_stream *stream)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
    if (stream->tls)
        SSL_set_quiet_shutdown(stream->tls, 1);
}

bool fp_stream_has_input(const fp_stream *stream)
{
    return fp_stream_buffered(stream) > 0 || (stream->tls && SSL_has_pending(stream->tls));
}

static int await_socket(const fp_stream *stream, short events)
{
    return fp_await(stream->patience, &(struct pollfd){ stream->fd, events }, 1);
}

/* After a call that moved nothing: 0 once it is worth making again. */
static int await_retry(fp_stream *stream, int result, short events)
{
    if (!stream->tls)
        return errno == EAGAIN ? await_socket(stream, events) : -1;
    int fault = SSL_get_error(stream->tls, result);
    if (fault == SSL_ERROR_WANT_READ || fault == SSL_ERROR_WANT_WRITE)
        return await_socket(stream, fault == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
    SSL_set_quiet_shutdown(stream->tls, 1);
    ERR_clear_error();
    errno = fault == SSL_ERROR_SSL ? EPROTO : ECONNRESET;
    return -1;
}

ssize_t fp_stream_fill(fp_stream *stream)
{
    stream->end -= stream->start;
    memmove(stream->data, stream->data + stream->start, stream->end);
    stream->start = 0;
    char *room = stream->data + stream->end;
    size_t size = FP_STREAM_BUFFER - stream->end;
    /* Waiting first lets a peer that is never silent be cut off too. */
    if (!(stream->tls && SSL_has_pending(stream->tls)) && await_socket(stream, POLLIN) < 0)
        return -1;
    for (;;) {
        ssize_t got = stream->tls ? SSL_read(stream->tls, room, (int)size)
                                  : recv(stream->fd, room, size, MSG_DONTWAIT);
        stream->end += (size_t)MAX(got, 0);
        if (got > 0 || (stream->tls ? SSL_get_error(stream->tls, (int)got) == SSL_ERROR_ZERO_RETURN
                                    : got == 0))
            return MAX(got, 0);
        if (await_retry(stream, (int)got, POLLIN) < 0)
            return -1;
    }
}

const unsigned char *fp_stream_take(fp_stream *stream, size_t size)
{
    while (fp_stream_buffered(stream) < size)
        if (fp_stream_fill(stream) <= 0)
            return NULL;
    stream->start += size;
    return (unsigned char *)stream->data + stream->start - size;
}

int fp_stream_flush(fp_stream *stream)
{
    GString *unsent = stream->unsent;
    int status = 0;
    for (size_t done = 0; status == 0 && done < unsent->len;) {
        size_t size = MIN(unsent->len - done, FP_STREAM_BUFFER);
        ssize_t sent =
            stream->tls ? SSL_write(stream->tls, unsent->str + done, (int)size)
                        : send(stream->fd, unsent->str + done, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0)
            done += (size_t)sent;
        else
            status = await_retry(stream, (int)sent, POLLOUT);
    }
    g_string_truncate(unsent, 0);
    return status;
}

int fp_stream_start_tls(fp_stream *stream, SSL *tls)
{
    stream->tls = tls;
    /* What came before the handshake must not pass for what came under its protection. */
    if (fp_stream_buffered(stream) > 0 || !SSL_set_fd(tls, stream->fd)) {
        errno = EPROTO;
        return -1;
    }
    ERR_clear_error();
    for (int result; (result = SSL_do_handshake(tls)) != 1;)
        if (await_retry(stream, result, 0) < 0)
            return -1;
    return 0;
}
