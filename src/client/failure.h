#pragma once

/* The exit status for a failure of forkpen itself. */
extern int fp_client_failure_status;

/* Prints one line and exits. With `errnum`, its text follows the message. */
_Noreturn void fp_client_fail(int errnum, const char *message);
