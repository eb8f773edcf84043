/* Finding the server, or starting one. */
#pragma once

#include "base/wire.h"

/* The exit status for a failure of forkpen itself. */
extern int fp_client_failure_status;

/* Prints one line and exits. With `errnum`, its text follows the message. */
_Noreturn void fp_client_fail(int errnum, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The server's next message, valid until the one after. */
int fp_client_receive(int server, fp_message *message);

/* A connection to this user's server. */
int fp_client_connect(void);
