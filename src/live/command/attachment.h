/* Whoever takes a command's streams: the command line's client, a capture, or a job's log. */
#pragma once

#include <stdbool.h>

#include "live/command/process.h"

typedef enum {
    FP_CALLER_NO_NEWS,
    FP_CALLER_SIGNALLED,
    FP_CALLER_SAW_OUTPUT,
    FP_CALLER_GONE,
} fp_caller_news;

typedef struct fp_attachment fp_attachment;

struct fp_attachment {
    fp_terminal terminal; /* the streams that it wants */
    int fd;               /* readable when `hear` has something to do */
    bool hears_late;      /* it learns of output only from reports at intervals */
    /* It may take the far ends. An interval of 0 asks for no reports. */
    void (*hand_over)(fp_attachment *self, const fp_terminal *made, fp_streams *streams,
                      unsigned activity_interval_ms);
    fp_caller_news (*hear)(fp_attachment *self, int *signal_number);
    /* The rest may be NULL. */
    void (*report_stop)(fp_attachment *self, int signal_number);
    void (*drain)(fp_attachment *self); /* the command has ended */
    /* The command is allowed and about to start. Gives what to start instead, or NULL to refuse. */
    const fp_program *(*amend)(fp_attachment *self, fp_live *live, const fp_program *program,
                               fp_error *err);
    void (*help_kill)(fp_attachment *self); /* its keeper has been told to kill it */
};
