/* One end of a conversation in frames. Both the server and forkpen-files use it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "transfer/protocol.h"

enum {
    FP_LARGEST_FRAME = 128 << 10
};

typedef struct fp_link fp_link;

/* Called before each read and write. Returns once `fd` is ready, or fails to give up. */
typedef int (*fp_link_wait)(void *context, int fd, short event, fp_error *err);

/* Borrows the descriptors. With no `wait` they must block. */
fp_link *fp_link_new(int in, int out, fp_link_wait wait, void *context);
void fp_link_free(fp_link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_link, fp_link_free)

/* Queues a structure and the strings, which end with NULL. Receiving sends what is queued. */
int fp_link_send(fp_link *link, fp_frame_type type, const void *head, size_t size,
                 const char *const *strings, fp_error *err);
#define FP_FRAME_STRINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

int fp_link_send_end(fp_link *link, fp_error *err);
int fp_link_send_data(fp_link *link, const char *data, size_t size, fp_error *err);
int fp_link_send_content(fp_link *link, const char *data, size_t size, fp_error *err);
int fp_link_flush(fp_link *link, fp_error *err);

/* Sends at most `most` bytes of a file as one DATA. Returns how many; 0 at its end. */
ssize_t fp_link_send_from(fp_link *link, int fd, int64_t most, const char *path, fp_error *err);

/* Sends exactly `count` bytes of a regular file as one BULK. */
int fp_link_send_bulk(fp_link *link, int fd, int64_t count, const char *path, fp_error *err);

/* Writes the bytes that follow a BULK to a file, or drops them if `fd` is -1. */
int fp_link_receive_bulk(fp_link *link, int fd, int64_t count, const char *path, fp_error *err);

typedef struct {
    fp_frame_type type;
    const char *data; /* valid until the next frame is received */
    size_t size;
} fp_frame;

/* The other end's FAILED becomes the error. */
int fp_link_receive(fp_link *link, fp_frame *frame, fp_error *err);

/* Takes a frame apart. Fails unless it has this type, this structure and `count` strings. */
int fp_frame_open(const fp_frame *frame, fp_frame_type type, void *head, size_t size,
                  const char **strings, size_t count, fp_error *err);

/* The two together, for a frame with no strings. */
int fp_link_expect(fp_link *link, fp_frame_type type, void *head, size_t size, fp_error *err);

/* Content with no holes, of at most `most` bytes. */
GString *fp_link_receive_content(fp_link *link, size_t most, fp_error *err);

#define fp_fail_garbled(err) \
    fp_fail(err, FP_CORRUPT, "a process in the sandbox disturbed the file tool; stop it and retry")
