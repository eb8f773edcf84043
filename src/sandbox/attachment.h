/* A caller who takes a command's streams directly, as the command line does. A front provides it.
 */
#pragma once

#include <stddef.h>

#include "base/terminal.h"

typedef enum {
    FP_CALLER_SIGNALLED,
    FP_CALLER_SAW_OUTPUT,
    FP_CALLER_GONE,
} fp_caller_news;

typedef struct fp_attachment fp_attachment;

struct fp_attachment {
    fp_terminal terminal;
    int fd; /* readable when there is news */
    /* The far ends of the pipes, in order, then the master of the pseudo-terminal. */
    void (*hand_over)(fp_attachment *self, const int *fds, size_t count,
                      unsigned activity_interval_ms);
    void (*report_stop)(fp_attachment *self, int signal_number);
    fp_caller_news (*hear)(fp_attachment *self, int *signal_number);
};
