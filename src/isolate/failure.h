/* Set-up never goes on after a failed step: it tells the server which one, and exits. */
#pragma once

#include "isolate/protocol.h"

/* The socket on which this process reports. */
extern int fp_server_socket;

_Noreturn void fp_give_up(fp_failure_cause cause, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The value of a system call that must not fail. The rest says what was being attempted. */
#define MUST_FOR(cause, call, ...)          \
    __extension__({                         \
        long result_ = (call);              \
        if (result_ < 0)                    \
            fp_give_up(cause, __VA_ARGS__); \
        (int)result_;                       \
    })
#define MUST(call, ...) MUST_FOR(FP_CAUSE_OTHER, call, __VA_ARGS__)
