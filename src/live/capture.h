/* The head and the tail of a stream of any length, in bounded memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    size_t limit;
    uint64_t total;
    GString *head, *tail;
} fp_capture;

fp_capture fp_capture_new(size_t limit);
void fp_capture_clear(fp_capture *capture);

void fp_capture_add(fp_capture *capture, const char *data, size_t size);

static inline bool fp_capture_truncated(const fp_capture *capture)
{
    return capture->total > capture->limit;
}

/* At most `limit` bytes of it, and between head and tail a line that says how much is missing. */
GString *fp_capture_text(const fp_capture *capture);
