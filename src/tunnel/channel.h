/* One descriptor's traffic through a tunnel. For tunnel.c alone. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/wire.h"
#include "tunnel/ends.h"

enum {
    FP_LARGEST_PIECE = 64 << 10,
    FP_WINDOW = 1 << 20,
    /* What has to precede a message is sent even without credit, up to this much in all. */
    FP_OVERDRAFT = 3 << 20,
};

typedef enum {
    FP_PIECE_DATA = 0x46500001, /* unlike any text that a login script may print */
    FP_PIECE_CREDIT,            /* uint32_t: so many bytes were delivered */
    FP_PIECE_CLOSE,             /* the sender neither sends nor takes any more */
    FP_PIECE_OPEN,              /* fp_opening */
    FP_PIECE_RESIZE,            /* struct winsize */
} fp_piece_type;

typedef struct {
    uint32_t type, channel, size;
} fp_piece;

/* A descriptor that goes with the next byte of the piece's channel. */
typedef struct {
    uint32_t channel, leader;
    fp_end end;
} fp_opening;

/* Bytes that wait to be written. */
typedef struct {
    GByteArray *bytes;
    size_t start;
    uint64_t added, taken; /* in all */
} fp_backlog;

static inline size_t fp_backlog_size(const fp_backlog *backlog)
{
    return backlog->added - backlog->taken;
}

static inline const guint8 *fp_backlog_data(const fp_backlog *backlog)
{
    return backlog->bytes->data + backlog->start;
}

void fp_backlog_add(fp_backlog *backlog, const void *data, size_t size);
void fp_backlog_take(fp_backlog *backlog, size_t size);
void fp_backlog_clear(fp_backlog *backlog);

typedef struct {
    uint32_t id;
    uint32_t leader; /* the socket whose messages wait for this channel's earlier bytes */
    fp_end_kind kind;
    int fd;
    bool reads;
    int64_t in_flight; /* sent, and not yet credited */
    uint32_t owed;     /* delivered, and not yet credited */
    fp_backlog backlog;
    bool closing; /* the other end has closed */
    bool done;

    /* At the near end. */
    uint32_t unread;  /* of the message that is being read from a socket */
    uint64_t awaited; /* its leader waits until this much has been taken from the backlog */
    bool is_urgent;   /* a kill was sent, whose answer waits for nothing */
    struct winsize size;

    /* At the far end. */
    GQueue parcels; /* descriptors, by where in the backlog they belong */
    off_t offset;   /* in a file */
} fp_channel;

fp_channel *fp_channel_new(uint32_t id, uint32_t leader, fp_end_kind kind, int fd, bool is_far);
void fp_channel_free(fp_channel *channel);

/* As read(2), except that any failure but EAGAIN is 0. The far end passes NULL for `passed`. */
ssize_t fp_channel_read(fp_channel *channel, char *buffer, fp_message *passed);

/* Takes over `fd`, to send it with the next byte that is added to the backlog. */
void fp_channel_enclose(fp_channel *channel, int fd);
int fp_channel_enclosed(const fp_channel *channel, uint32_t position);

/* Writes what it can of the backlog. False if nobody reads any more. */
bool fp_channel_deliver(fp_channel *channel);
