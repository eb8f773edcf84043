/* The descriptors at the two ends of a channel. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

typedef enum {
    FP_END_SOCKET,
    FP_END_INPUT,  /* a pipe that is read at the far end */
    FP_END_OUTPUT, /* one that is written there */
    FP_END_TERMINAL,
    FP_END_FILE,  /* empty, and written there */
    FP_END_AGAIN, /* one that came earlier in the same message */
} fp_end_kind;

typedef struct {
    uint32_t kind;
    uint32_t earlier; /* for FP_END_AGAIN: its position */
    struct winsize size;
    struct termios modes;
} fp_end;

/* At the near end: what `fd` is. It becomes non-blocking. */
fp_end fp_end_describe(int fd);

/* At the far end: returns the tunnel's non-blocking descriptor and the one to pass on; or -1. */
int fp_end_imitate(const fp_end *end, int *passed);
