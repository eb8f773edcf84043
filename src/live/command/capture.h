/* The head and the tail of a stream in bounded memory. One that is longer also goes to a log. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "live/command/output_log.h"

typedef struct {
    size_t limit;
    uint64_t total;
    GString *head, *tail;
    int log;       /* -1 until it spills */
    int log_error; /* the errno that ended the log early */
} fp_capture;

fp_capture fp_capture_new(size_t limit);
void fp_capture_clear(fp_capture *capture);

void fp_capture_add(fp_capture *capture, const char *data, size_t size);

/* Starts the log now, unless it has been started. Returns -1 with errno set if it is not whole. */
int fp_capture_spill(fp_capture *capture);

static inline bool fp_capture_truncated(const fp_capture *capture)
{
    return capture->total > capture->limit;
}

/* At most `limit` bytes of it, and between head and tail a line that says how much is missing. */
GString *fp_capture_text(const fp_capture *capture);
