#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

typedef enum {
    FP_STREAM_PIPE,
    FP_STREAM_TERMINAL,
    FP_STREAM_NULL,        /* programs such as rg act otherwise on an empty pipe */
    FP_STREAM_WITH_STDOUT, /* stderr, when both go to one place and their order matters */
} fp_stream_kind;

/* What a caller's three streams are, so that a command's can be made to match. */
typedef struct {
    uint8_t streams[3]; /* fp_stream_kind */
    struct winsize size;
    /* The kernel's layout is a prefix of every libc's, so this goes to TCSETS as it is. */
    struct termios modes;
} fp_terminal;

/* The first stream that is a terminal, or -1. */
static inline int fp_first_terminal(const fp_terminal *terminal)
{
    for (int stream = 0; stream < 3; stream++)
        if (terminal->streams[stream] == FP_STREAM_TERMINAL)
            return stream;
    return -1;
}
