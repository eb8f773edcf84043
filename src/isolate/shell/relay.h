/*
 * A call's output passes through the keeper, so that it ends exactly when the call does, while
 * processes in the background can go on writing without a broken pipe.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int from;    /* -1 when it is over */
    int to;      /* borrowed */
    size_t left; /* how much more belongs to the call */
    bool stalled;
} fp_relay;

/* Returns the end that the shell is to write to, or -1. */
int fp_relay_open(fp_relay *relay, int to);

struct pollfd fp_relay_awaited(const fp_relay *relay);
void fp_relay_advance(fp_relay *relay);

/* Only what has been written by now belongs to the call. */
void fp_relay_cut(fp_relay *relay);
bool fp_relay_is_done(const fp_relay *relay);

/* Passes on what fits without waiting, and leaves the rest to `sink`, an epoll descriptor. */
void fp_relay_close(fp_relay *relay, int sink);

/* Call when the sink is readable. */
void fp_relay_discard(int sink);
