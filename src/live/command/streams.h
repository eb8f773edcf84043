/*
 * A command's standard streams. They are always forkpen's own pipes or pseudo-terminal, never the
 * caller's descriptors, which a command could reopen through /proc or keep reading afterwards.
 */
#pragma once

#include "base/error.h"
#include "base/terminal.h"

typedef struct {
    int near[3]; /* the command's ends; -1 for null, and one may stand in several places */
    int far[4];  /* non-blocking: of each stream that has a pipe, in order, then the master */
    size_t far_count;
} fp_streams;

/* `pts` is the sandbox's /dev/pts. */
int fp_streams_open(fp_streams *streams, const fp_terminal *shape, int pts, fp_error *err);

void fp_streams_close_near(fp_streams *streams);
void fp_streams_close(fp_streams *streams);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_streams, fp_streams_close)

#define FP_STREAMS_INIT        \
    {                          \
        .near = { -1, -1, -1 } \
    }
