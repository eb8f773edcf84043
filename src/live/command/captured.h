/* An attachment that feeds a command its input, and captures its output. */
#pragma once

#include "live/command/attachment.h"
#include "live/command/capture.h"

typedef struct {
    fp_attachment attachment;
    fp_capture output[2];
    /* Called once the command has started, and after each piece of output; may be NULL. */
    void (*progressed)(void *context);
    void (*wrote)(void *context, int stream, const char *data, size_t size); /* or NULL */
    void *context;
    bool diverted; /* `wrote` alone gets the output */

    GMutex lock; /* for the rest */
    int ends[3]; /* of its streams. On a terminal the first two are the master */
    GByteArray *input;
    size_t input_sent;
    bool input_ends;
    int bell; /* counts `signals` */
    GQueue signals;
} fp_captured;

/* `input` may be NULL for none. The command ends if `connection` hangs up. */
fp_captured *fp_captured_new(const char *input, size_t input_size, size_t output_limit,
                             int connection, fp_error *err);

/* For a command that others steer. All its output goes to logs, and its input stays open. */
fp_captured *fp_captured_new_steered(bool on_terminal, fp_error *err);

/* These two turn one of the first kind into one of the second. */
void fp_captured_detach(fp_captured *self, int connection);
int fp_captured_allow_steering(fp_captured *self, fp_error *err);

void fp_captured_free(fp_captured *captured);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_captured, fp_captured_free)

/* These steer it, from any thread, and never wait for the command. */
int fp_captured_send(fp_captured *self, const char *data, size_t size, bool last, fp_error *err);
int fp_captured_resize(fp_captured *self, struct winsize size, fp_error *err);
void fp_captured_signal(fp_captured *self, int signal_number);
