/* What every unit suite includes: cmocka, and a scratch folder to work in. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* Setup and teardown: a new folder becomes the current one; forkpen's state is its `state`. */
int scratch_enter(void **state);
int scratch_leave(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* Runs a shell script in the current folder, and fails the test unless it succeeds. */
void sh(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Fails the test with the error's message if `status` is negative. */
#define assert_ok(status, err)             \
    do {                                   \
        if ((status) < 0)                  \
            fail_msg("%s", (err).message); \
    } while (0)
