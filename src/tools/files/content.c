#include "tools/files/content.h"

#include <errno.h>
#include <poll.h>

#include "base/units.h"

enum {
    /* What a socket that polls as writable takes without blocking. */
    PIECE_FOR_CALLER = 64 << 10
};

/* GLib's decoder skips whatever it does not know. Line breaks are fine, as `base64` writes them. */
static int64_t decoded_size(const char *text, size_t length)
{
    int64_t digits = 0, padding = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '=')
            padding++;
        else if (padding == 0 && (g_ascii_isalnum(text[i]) || text[i] == '+' || text[i] == '/'))
            digits++;
        else if (text[i] != '\n' && text[i] != '\r')
            return -1;
    }
    return padding <= 2 && (digits + padding) % 4 == 0 ? digits * 3 / 4 : -1;
}

int64_t fp_content_size(const fp_call *call, const json_t *value, const char *label, fp_error *err)
{
    size_t length = json_string_length(value);
    int64_t size = fp_content_is_base64(call) ? decoded_size(json_string_value(value), length)
                                              : (int64_t)length;
    return size >= 0 ? size
                     : fp_fail(err, FP_INVALID_ARGS,
                               "%.200s is not base64 (A-Z, a-z, 0-9, + and /, padded with =); "
                               "for text, leave out encoding",
                               label);
}

int fp_content_send(fp_file_session *session, const json_t *value, fp_error *err)
{
    const char *text = json_string_value(value);
    gsize size = json_string_length(value);
    g_autofree char *decoded =
        fp_content_is_base64(session->call) ? (char *)g_base64_decode(text, &size) : NULL;
    return fp_link_send_content(session->link, decoded ? decoded : text, size, err);
}

/* A front's stream need not have a descriptor. */
static ssize_t send_piece_of_input(fp_file_session *session, FILE *input, fp_error *err)
{
    int fd = fileno(input);
    if (fd >= 0)
        return fp_file_session_await(session, fd, POLLIN, err) < 0
                   ? -1
                   : fp_link_send_from(session->link, fd, FP_LARGEST_FRAME, "the input", err);
    char piece[16384];
    size_t size = fread(piece, 1, sizeof piece, input);
    if (ferror(input))
        return fp_fail_errno(err, "read the input");
    return fp_link_send_data(session->link, piece, size, err) < 0 ? -1 : (ssize_t)size;
}

int fp_content_send_input(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    for (ssize_t sent; (sent = send_piece_of_input(session, call->caller->input, err)) != 0;) {
        session->tally.bytes += MAX(sent, 0);
        if (sent < 0 || fp_content_check_caps(call, session->tally.bytes, 1, err) < 0)
            return -1;
    }
    return fp_link_send_end(session->link, err);
}

/* In pieces, so that the sandbox's limits are checked also while the caller is not reading. */
static int relay_frame(fp_file_session *session, const fp_frame *frame, fp_error *err)
{
    const fp_caller *caller = session->call->caller;
    for (size_t sent = 0; sent < frame->size; sent += PIECE_FOR_CALLER) {
        size_t size = MIN(frame->size - sent, PIECE_FOR_CALLER);
        if (caller->connection >= 0 &&
            fp_file_session_await(session, caller->connection, POLLOUT, err) < 0)
            return -1;
        if (fwrite(frame->data + sent, 1, size, caller->stream) < size)
            return fp_fail(err, FP_INTERRUPTED, "the caller stopped reading");
    }
    return 0;
}

int fp_content_relay(fp_file_session *session, int64_t most, fp_error *err)
{
    for (fp_frame frame; fp_link_receive(session->link, &frame, err) == 0;) {
        if (frame.type == FP_FRAME_END)
            return 0;
        session->tally.bytes += (int64_t)frame.size;
        if (frame.type != FP_FRAME_DATA || session->tally.bytes > most)
            return fp_fail_garbled(err);
        if (relay_frame(session, &frame, err) < 0)
            return -1;
    }
    return -1;
}

int fp_content_check_caps(const fp_call *call, int64_t bytes, int64_t files, fp_error *err)
{
    if (call->write_bytes > 0 && bytes > call->write_bytes)
        return fp_fail(err, FP_TOO_LARGE,
                       "nothing was written: %s may write %s at once (the policy's "
                       "limits.write_bytes); write less, and add the rest with write_file's append",
                       call->tool->name, fp_format_size(call->write_bytes).text);
    if (call->project_files > 0 && files > call->project_files)
        return fp_fail(err, FP_TOO_LARGE,
                       "nothing was written: a project may have %" G_GINT64_FORMAT
                       " files (the policy's limits.project_files); create fewer",
                       call->project_files);
    return 0;
}
