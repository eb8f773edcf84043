/* Finding or starting the server, and greeting it. The `forkpen` program and libforkpen share it.
 */
#pragma once

#include <limits.h>

#include "base/client_protocol.h"
#include "base/wire.h"

typedef struct {
    char *const *arguments; /* a command line, without the program's name */
    fp_terminal terminal;
    mode_t umask;
    /* Writes the path of forkpend, or returns false. Called only if no server is running. */
    bool (*find_server)(char path[PATH_MAX]);
    char *buffer; /* of FP_CLIENT_MAX_MESSAGE bytes, for the greeting and then for each message */
    int server;
    char *problem; /* after a failure: one line, to free */
} fp_conversation;

/* Gives the server's first message. */
int fp_conversation_open(fp_conversation *talk, fp_message *first);

/* Replaces `message` with the server's next. */
int fp_conversation_next(fp_conversation *talk, fp_message *message);
