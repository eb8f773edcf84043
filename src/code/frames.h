/* Takes a driver's messages out of one stream of output; see protocol.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/id.h"

enum {
    FP_LARGEST_CODE_MESSAGE = 16 << 20
};

typedef struct {
    char mark[1 + sizeof(fp_id)];
    GString *held;    /* what cannot be told yet */
    GString *message; /* the pieces so far */
    bool overflowed;
} fp_frames;

typedef struct {
    void (*text)(void *context, const char *data, size_t size);
    void (*message)(void *context, const char *data, size_t size); /* NULL if it is too large */
    void *context;
} fp_frame_sink;

fp_frames fp_frames_new(const fp_id *id);
void fp_frames_clear(fp_frames *frames);

/* Text is passed on in whole characters, where it has them. */
void fp_frames_add(fp_frames *frames, const char *data, size_t size, const fp_frame_sink *sink);

/* Passes on what was held back, as nothing more will come. */
void fp_frames_flush(fp_frames *frames, const fp_frame_sink *sink);
