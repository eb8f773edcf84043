/* All that one call's code has said: its output, and its driver's messages, which are hostile. */
#pragma once

#include "code/frames.h"
#include "code/listener.h"
#include "live/command/capture.h"

typedef struct {
    fp_capture output[2];
    json_t *results, *error, *files;
    bool started, warm;
    bool done[2]; /* on each stream */
    int status;
    bool dropped; /* a message, for lack of room */

    size_t room;
    fp_frames *frames; /* a pair, to be set before any output. It may outlive the call */
    fp_code_listener *listener;
} fp_transcript;

/* `listener` may be NULL. */
fp_transcript fp_transcript_new(size_t output_limit, fp_code_listener *listener);
void fp_transcript_clear(fp_transcript *transcript);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_transcript, fp_transcript_clear)

/* For fp_captured.wrote, with the transcript as its context. */
void fp_transcript_add(void *transcript, int stream, const char *data, size_t size);

/* Call if the process has ended. */
void fp_transcript_flush(fp_transcript *transcript);

/* Adds `value`, `results` and perhaps `error` to a call's result. */
void fp_transcript_report(const fp_transcript *transcript, json_t *result);
