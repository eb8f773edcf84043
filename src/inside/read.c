#include <string.h>

#include "base/fd.h"
#include "inside/open.h"
#include "inside/requests.h"

typedef struct {
    fp_read_request wanted;
    fp_read_done done;
    int64_t line; /* that the next byte belongs to */
    int64_t sent;
    bool in_line; /* the last byte was not a newline */
} reading;

/* Moves on until line `goal` begins or the block ends. */
static const char *advance(reading *state, const char *at, const char *end, int64_t goal)
{
    while (at < end && state->line < goal) {
        const char *newline = memchr(at, '\n', end - at);
        state->in_line = !newline;
        state->line += newline != NULL;
        at = newline ? newline + 1 : end;
    }
    return at;
}

/* Returns 1 if more of the file is wanted. */
static int take_block(fp_link *link, reading *state, const char *block, size_t size, fp_error *err)
{
    const char *end = block + size;
    const char *start = advance(state, block, end, state->wanted.start_line);
    const char *stop = advance(state, start, end, state->wanted.end_line + 1);
    int64_t taken = MIN(stop - start, state->wanted.max_bytes - state->sent);
    state->done.offset += start - block;
    state->done.truncated = taken < stop - start;
    state->sent += taken;
    if (fp_link_send_data(link, start, taken, err) < 0)
        return -1;
    return stop == end && !state->done.truncated;
}

int fp_answer_read(fp_link *link, const fp_frame *request, fp_error *err)
{
    static char block[FP_LARGEST_FRAME];
    reading state = { .line = 1 };
    const char *path;
    struct stat st;
    if (fp_frame_open(request, FP_FRAME_READ, &state.wanted, sizeof state.wanted, &path, 1, err) <
        0)
        return -1;
    if (state.wanted.max_bytes < 0)
        return fp_fail_garbled(err);
    fp_autoclose int file = fp_open_named(path, &st, err);
    if (file < 0)
        return -1;
    state.done = (fp_read_done){ st.st_size, state.wanted.offset, .total_lines = -1 };
    for (int64_t at = state.wanted.offset, more = 1; more;) {
        ssize_t got = pread(file, block, sizeof block, at);
        if (got < 0)
            return fp_fail_errno(err, "read %s", path);
        if (got == 0 && state.wanted.offset == 0)
            state.done.total_lines = state.line - 1 + state.in_line;
        if ((more = got ? take_block(link, &state, block, got, err) : 0) < 0)
            return -1;
        at += got;
    }
    return fp_link_send_end(link, err) < 0
               ? -1
               : fp_link_send(link, FP_FRAME_DONE, &state.done, sizeof state.done, NULL, err);
}
