/* Buffered sockets, with or without TLS, whose every wait can be cut short. Failures set errno. */
#pragma once

#include <glib.h>
#include <openssl/types.h>
#include <poll.h>
#include <stdbool.h>

enum {
    FP_STREAM_BUFFER = 64 << 10,
    FP_MOST_AWAITED = 2,
};

typedef struct {
    int cut;          /* becomes readable when the work must end */
    int caller;       /* hangs up if nobody wants the result any more; or -1 */
    gint64 deadline;  /* see base/clock.h */
    double silence_s; /* for each wait; 0 for no limit */
} fp_patience;

/* Returns 0 once one of the sources is ready; or -1 with ETIMEDOUT or ECANCELED. */
int fp_await(const fp_patience *patience, struct pollfd *sources, size_t count);

typedef struct {
    int fd; /* not blocking */
    SSL *tls;
    const fp_patience *patience;
    char *data; /* read, and not yet used from `start` to `end` */
    size_t start, end;
    GString *unsent;
} fp_stream;

/* Takes over the socket. */
fp_stream *fp_stream_new(int socket, const fp_patience *patience);
void fp_stream_free(fp_stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_stream, fp_stream_free)

static inline size_t fp_stream_buffered(const fp_stream *stream)
{
    return stream->end - stream->start;
}

/* Whether there is something to read that polling the socket would not show. */
bool fp_stream_has_input(const fp_stream *stream);

/* Reads more. Returns how much, or 0 at the end. */
ssize_t fp_stream_fill(fp_stream *stream);

/* Exactly `size` bytes, which stay valid until the next read. */
const unsigned char *fp_stream_take(fp_stream *stream, size_t size);

/* Sends what has been appended to `unsent`. */
int fp_stream_flush(fp_stream *stream);

/* Takes over `tls`, and shakes hands. The buffer must be empty. */
int fp_stream_start_tls(fp_stream *stream, SSL *tls);

/* Makes closing it a reset, so that the peer does not take a broken transfer for a whole one. */
void fp_stream_abort(fp_stream *stream);
