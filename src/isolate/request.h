/* Reading the server's requests. Anything unexpected ends the process. */
#pragma once

#include "base/wire.h"
#include "isolate/protocol.h"

typedef struct {
    fp_message message;
    size_t offset;
} fp_request;

/* Waits for a message. If the server has closed the socket, the process exits. */
fp_request fp_request_next(void);

/* Checks its type, and copies out its fixed part. */
void fp_request_open(fp_request *request, fp_isolate_message type, void *header, size_t size);

/* Both at once. */
fp_request fp_request_await(fp_isolate_message type, void *header, size_t size);

/* The next `count` strings, NULL-terminated. */
char **fp_request_strings(fp_request *request, size_t count);
