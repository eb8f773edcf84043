/* Reading the server's requests. A closed socket ends the process; so does anything unexpected. */
#pragma once

#include "base/wire.h"
#include "isolate/protocol.h"

typedef struct {
    fp_message message;
    size_t offset;
} fp_request;

/* Waits for a message of this type, and copies its fixed part to `header`. */
fp_request fp_request_await(fp_isolate_message type, void *header, size_t header_size);

/* The next `count` strings, NULL-terminated. */
char **fp_request_strings(fp_request *request, size_t count);
