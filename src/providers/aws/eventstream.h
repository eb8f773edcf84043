/* AWS's event stream encoding, as far as a client needs to read it. Pure. */
#pragma once

#include "base/error.h"

typedef struct {
    /* The headers `:message-type`, and `:event-type`, `:exception-type` or `:error-code`. */
    char type[64], name[64];
    const char *payload; /* within the stream */
    size_t payload_size;
} fp_stream_event;

/* Reads the message at `*offset` and moves past it. Returns 1, or 0 at the end, or -1. */
int fp_event_stream_next(const void *stream, size_t size, size_t *offset, fp_stream_event *event,
                         fp_error *err);
