/* An attachment that feeds a command its input, and keeps the head and tail of its output. */
#pragma once

#include "live/attachment.h"
#include "live/capture.h"

typedef struct {
    fp_attachment attachment;
    const char *input; /* NULL for none */
    size_t input_left;
    int pipes[3];
    fp_capture output[2];
} fp_captured;

/* The command ends if `connection` hangs up. */
fp_captured *fp_captured_new(const char *input, size_t input_size, size_t output_limit,
                             int connection, fp_error *err);
void fp_captured_free(fp_captured *captured);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_captured, fp_captured_free)
