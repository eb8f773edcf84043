/*
 * Listening sockets. One thread watches those of every sandbox, and starts another for each
 * connection, so a sandbox that makes none costs no thread. Safe on any thread.
 */
#pragma once

#include "net/egress.h"

typedef struct {
    const char *via;
    bool speaks_http;
    void (*serve)(fp_passage *passage, fp_stream *client, const fp_destination *to);
} fp_door_kind;

typedef struct fp_door fp_door;

/* Takes over the socket. */
fp_door *fp_door_open(int listener, const fp_door_kind *kind, fp_egress *egress,
                      const fp_destination *to, fp_error *err);

/* Frees its port at once. */
void fp_door_close(fp_door *door);

/* The same, but first lets in the connections that are waiting. */
void fp_door_close_gently(fp_door *door);
