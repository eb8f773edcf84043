#include "code/frames.h"

#include <string.h>

#include "base/text.h"
#include "code/protocol.h"

enum {
    MARK_BYTES = sizeof(fp_id),
    LONGEST_FRAME = MARK_BYTES + 1 + FP_PIECE_BYTES + 1,
};

fp_frames fp_frames_new(const fp_id *id)
{
    fp_frames frames = { .held = g_string_new(NULL), .message = g_string_new(NULL) };
    g_snprintf(frames.mark, sizeof frames.mark, FP_MARK_LEAD "%s", id->text);
    return frames;
}

void fp_frames_clear(fp_frames *frames)
{
    g_string_free(frames->held, TRUE);
    g_string_free(frames->message, TRUE);
}

static void forget_message(fp_frames *frames)
{
    g_string_free(frames->message, TRUE);
    frames->message = g_string_new(NULL);
    frames->overflowed = false;
}

/* A first piece drops the message that an interrupt left unfinished. */
static void take_piece(fp_frames *frames, const char *piece, const char *end,
                       const fp_frame_sink *sink)
{
    if (piece == end)
        return;
    char kind = *piece++;
    if (kind == FP_PIECE_WHOLE || kind == FP_PIECE_FIRST)
        forget_message(frames);
    frames->overflowed |= frames->message->len + (size_t)(end - piece) > FP_LARGEST_CODE_MESSAGE;
    if (!frames->overflowed)
        g_string_append_len(frames->message, piece, end - piece);
    if (kind != FP_PIECE_WHOLE && kind != FP_PIECE_LAST)
        return;
    sink->message(sink->context, frames->overflowed ? NULL : frames->message->str,
                  frames->message->len);
    forget_message(frames);
}

static void pass_text(const char *from, const char *to, const fp_frame_sink *sink)
{
    if (to > from)
        sink->text(sink->context, from, (size_t)(to - from));
}

/* Where a mark or a character begins that later bytes may complete. */
static const char *undecided_end(const fp_frames *frames, const char *from, const char *end)
{
    size_t size = (size_t)(end - from), tail = MIN(size, MARK_BYTES);
    const char *lead = memrchr(end - tail, *FP_MARK_LEAD, tail);
    if (lead && memcmp(lead, frames->mark, (size_t)(end - lead)) == 0)
        return lead;
    return from + fp_whole_characters(from, size);
}

/* Returns the start of what has to wait for more. */
static const char *split(fp_frames *frames, const char *at, const char *end,
                         const fp_frame_sink *sink)
{
    for (const char *mark; (mark = memmem(at, (size_t)(end - at), frames->mark, MARK_BYTES));) {
        pass_text(at, mark, sink);
        const char *newline = memchr(mark, '\n', MIN((size_t)(end - mark), LONGEST_FRAME));
        if (!newline && end - mark < LONGEST_FRAME)
            return mark;
        if (newline)
            take_piece(frames, mark + MARK_BYTES, newline, sink);
        at = newline ? newline + 1 : mark + LONGEST_FRAME;
    }
    const char *rest = undecided_end(frames, at, end);
    pass_text(at, rest, sink);
    return rest;
}

void fp_frames_add(fp_frames *frames, const char *data, size_t size, const fp_frame_sink *sink)
{
    GString *held = g_string_append_len(frames->held, data, (gssize)size);
    g_string_erase(held, 0, split(frames, held->str, held->str + held->len, sink) - held->str);
}

void fp_frames_flush(fp_frames *frames, const fp_frame_sink *sink)
{
    GString *held = frames->held;
    if (!g_str_has_prefix(held->str, frames->mark))
        pass_text(held->str, held->str + held->len, sink);
    g_string_truncate(held, 0);
}
