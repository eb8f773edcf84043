/*
 * One stream of a command, in a file of bounded size that can be read while it is written. It holds
 * the first FP_LOG_PART bytes and the last as many, each at the offset that it had in the stream.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    FP_LOG_PART = 16 << 20
};

/* These return -1 or NULL with errno set. */

/* An empty log that has no name, and so is gone once it is closed. */
int fp_log_create(void);
int fp_log_name(int log, int folder, const char *name);

int fp_log_append(int log, const char *data, size_t size);

/* How long the stream is so far. */
int64_t fp_log_total(int log);

/* Up to `most` consecutive bytes from `*offset`, which first moves past what is no longer held. */
GString *fp_log_read(int log, int64_t *offset, size_t most);
