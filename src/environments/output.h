/* Takes an installer's streams: its stdout is the product, and its stderr goes to an onlooker. */
#pragma once

#include <stdint.h>

#include "base/onlooker.h"
#include "live/command/attachment.h"

typedef struct {
    fp_attachment attachment;
    int product; /* a file with no name */
    bool has_failed;
    fp_error failure; /* why it ended the command */

    const fp_onlooker *onlooker;
    int timer, ends[2];
    int64_t room;
    uint64_t lines_told;
    GQueue untold;
    GString *line, *tail;
} fp_install_output;

fp_install_output *fp_install_output_new(const fp_onlooker *onlooker, int64_t most_bytes,
                                         fp_error *err);
void fp_install_output_free(fp_install_output *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_install_output, fp_install_output_free)

/* As much of the end of stderr as fits in an error, on one line. */
char *fp_install_output_last_words(const fp_install_output *self);
