/*
 * A keeper is the parent of one command and the subreaper of all that it starts, so it can end them
 * all, `setsid` or not. In a sandbox that runs only one command, init is that keeper.
 */
#pragma once

#include <stdbool.h>

#include "isolate/request.h"

typedef struct {
    int children; /* a signalfd for SIGCHLD */
    int renames;  /* the seccomp listener in init; otherwise -1 */
    int sockets;  /* the channel for them in init; otherwise -1 */
} fp_keeper_events;

typedef struct {
    bool of_children, of_server;
} fp_keeper_news;

/* Waits, and answers renames and requests for a socket. `sockets` becomes -1 once it has ended. */
fp_keeper_news fp_keeper_await(fp_keeper_events *events);

/*
 * Runs the command that `spawn` asks for, and reports its end. Init kills what the command leaves
 * behind; any other keeper returns only when that has ended too.
 */
void fp_keeper_serve(const fp_keeper_events *events, fp_request *spawn);

/* Call before reaping, so that the signalfd speaks only of what ends later. */
void fp_acknowledge_children(int children);

/* The signal that the server wants sent. If it has gone, that is SIGKILL. */
int fp_hear_signal(int socket);
