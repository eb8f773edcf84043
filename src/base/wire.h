/* Typed, size-capped messages with descriptors, over a unix stream socket. Needs only libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FP_WIRE_MAX_FDS = 8
};

typedef struct {
    uint32_t type;
    uint32_t size;
    char *data; /* `size` bytes and a NUL */
    int fds[FP_WIRE_MAX_FDS];
    size_t fd_count;
    bool borrowed;
} fp_message;

/* These return 0, or -1 with errno set. */
int fp_wire_send(int socket, uint32_t type, const void *data, size_t size);
int fp_wire_send_fds(int socket, uint32_t type, const void *data, size_t size, const int *fds,
                     size_t fd_count);
/* A peer that has gone is ENODATA, or ECONNRESET if it left something unread. */
int fp_wire_receive(int socket, size_t max_size, fp_message *message);
/* The same into a buffer that the message borrows. */
int fp_wire_receive_into(int socket, void *buffer, size_t size, fp_message *message);

/* Frees the data and closes each descriptor that was not taken. */
void fp_message_clear(fp_message *message);
#define fp_automessage __attribute__((cleanup(fp_message_clear)))

/*
 * Splits `count` NUL-terminated strings off the data at `*offset`, which advances. Returns a
 * NULL-terminated array that points into the message, to free(); NULL if the data runs out.
 */
char **fp_message_strings(const fp_message *message, size_t *offset, size_t count);
