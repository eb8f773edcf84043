#include <string.h>

#include "base/units.h"
#include "tools/files/content.h"
#include "tools/tools.h"

enum {
    DEFAULT_BYTES = 1 << 20,
    MOST_BYTES = 16 << 20,
};

static bool wants_lines(const fp_call *call)
{
    return json_object_get(call->args, "start_line") || json_object_get(call->args, "end_line");
}

static fp_read_request request_of(const fp_call *call)
{
    return (fp_read_request){
        .offset = fp_arg_integer(call, "offset", 0),
        .max_bytes = fp_arg_integer(call, "max_bytes",
                                    call->caller->stream ? FP_LARGEST_SIZE : DEFAULT_BYTES),
        .start_line = fp_arg_integer(call, "start_line", 1),
        .end_line = fp_arg_integer(call, "end_line", FP_LARGEST_SIZE),
    };
}

static void report(const fp_call *call, const char *name, int64_t number)
{
    json_object_set_new(call->result, name, json_integer(number));
}

static void drop_split_character(GString *text)
{
    const char *end = text->str + text->len, *last = g_utf8_find_prev_char(text->str, end);
    if (last && last > text->str && end - last < 4 && g_utf8_next_char(last) > end)
        g_string_truncate(text, last - text->str);
}

/* A page ends with a whole line if lines were asked for, and else with a whole character. */
static void end_page(const fp_call *call, GString *content)
{
    const char *newline = wants_lines(call) ? memrchr(content->str, '\n', content->len) : NULL;
    if (newline) {
        int64_t next_line = request_of(call).start_line;
        g_string_truncate(content, newline + 1 - content->str);
        for (size_t i = 0; i < content->len; i++)
            next_line += content->str[i] == '\n';
        report(call, "next_line", next_line);
    } else if (!fp_content_is_base64(call)) {
        drop_split_character(content);
    }
}

static bool is_utf8(const GString *text)
{
    const char *stop;
    for (const char *at = text->str, *end = at + text->len;
         !g_utf8_validate_len(at, end - at, &stop); at = stop + 1)
        if (*stop != '\0')
            return false;
    return true;
}

static void report_content(const fp_call *call, const GString *content)
{
    json_object_set_new(call->result, "content",
                        fp_json_content(content->str, content->len, fp_content_is_base64(call)));
    if (!fp_content_is_base64(call) && !is_utf8(content))
        json_object_set_new(call->result, "lossy", json_true());
}

static int talk(fp_file_session *session, fp_error *err)
{
    const fp_call *call = session->call;
    fp_read_request request = request_of(call);
    fp_read_done done;
    g_autofree char *path = fp_file_session_path(session, "path");
    g_autoptr(GString) content = NULL;
    if (fp_link_send(session->link, FP_FRAME_READ, &request, sizeof request, FP_FRAME_STRINGS(path),
                     err) < 0 ||
        (call->caller->stream
             ? fp_content_relay(session, request.max_bytes, err) < 0
             : !(content = fp_link_receive_content(session->link, request.max_bytes, err))) ||
        fp_link_expect(session->link, FP_FRAME_DONE, &done, sizeof done, err) < 0)
        return -1;
    if (content && done.truncated)
        end_page(call, content);
    if (content)
        report_content(call, content);
    int64_t bytes = content ? (int64_t)content->len : session->tally.bytes;
    report(call, "bytes", bytes);
    report(call, "size", fp_plausible(done.size));
    json_object_set_new(call->result, "truncated", json_boolean(done.truncated));
    if (done.truncated)
        report(call, "next_offset", fp_plausible(done.offset) + bytes);
    if (done.total_lines >= 0)
        report(call, "total_lines", fp_plausible(done.total_lines));
    return 0;
}

static int read_file(fp_call *call, fp_error *err)
{
    fp_read_request request = request_of(call);
    if (request.start_line == 0 || request.end_line < request.start_line)
        return fp_fail(err, FP_INVALID_ARGS,
                       "lines count from 1, and end_line cannot come before start_line");
    if (request.offset > 0 && wants_lines(call))
        return fp_fail(err, FP_INVALID_ARGS, "give either offset or a range of lines, not both");
    if (request.max_bytes > MOST_BYTES && !call->caller->stream)
        return fp_fail(err, FP_TOO_LARGE, "max_bytes may be %s at most; go on from next_offset",
                       fp_format_size(MOST_BYTES).text);
    return fp_file_call(call, NULL, talk, err);
}

static const fp_arg args[] = {
    FP_FILE_ARG(FP_IS_READ_PATH),
    { "start_line", FP_INTEGER, "The first line to return, counted from 1" },
    { "end_line", FP_INTEGER, "The last line to return" },
    { "offset", FP_INTEGER, "The byte to start at, in place of a range of lines" },
    { "max_bytes", FP_SIZE, "How much to return: 1 MiB, up to 16 MiB", .means = FP_IS_OUTPUT_SIZE },
    FP_ENCODING_ARG("Of content in the result; base64 gives any bytes exactly"),
    { 0 },
};

const fp_tool fp_tool_read_file = {
    .name = "read_file",
    .help = "Read a file, or a range of its lines. If the result is truncated, go on from its "
            "next_line or next_offset.",
    .effect = FP_READS,
    .args = args,
    .shared_args = fp_file_args,
    .run = read_file,
    .family = FP_FAMILY_READS,
};
