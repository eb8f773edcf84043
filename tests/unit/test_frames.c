#include "code/frames.h"
#include "code/protocol.h"
#include "code/transcript.h"
#include "support.h"

/* Text as it is, and each message in brackets. */
static void note_text(void *heard, const char *data, size_t size)
{
    g_string_append_len(heard, data, (gssize)size);
}

static void note_message(void *heard, const char *data, size_t size)
{
    g_string_append_printf(heard, "[%.*s]", data ? (int)size : 1, data ? data : "!");
}

static void note_valid_text(void *heard, const char *data, size_t size)
{
    assert_true(g_utf8_validate_len(data, size, NULL));
    note_text(heard, data, size);
}

static void add_piece(GString *stream, const fp_frames *frames, char place, const char *text)
{
    g_string_append_printf(stream, "%s%c%s\n", frames->mark, place, text);
}

/* Output that looks much like a mark, with the pieces of messages amid it. */
static void make_stream(GRand *random, const fp_frames *frames, GString *stream, GString *expected)
{
    g_autoptr(GString) message = g_string_new(NULL);
    for (int i = 0; i < 40; i++) {
        g_autofree char *almost = g_strndup(frames->mark, (gsize)g_rand_int_range(random, 0, 33));
        g_autofree char *piece =
            g_strnfill((gsize)g_rand_int_range(random, 1, FP_PIECE_BYTES + 1), 'p');
        g_string_append_printf(stream, "é\n%s", almost);
        g_string_append_printf(expected, "é\n%s", almost);
        bool is_first = message->len == 0 || g_rand_int_range(random, 0, 9) == 0;
        bool is_last = g_rand_boolean(random);
        add_piece(stream, frames, (is_first ? "<=" : "+>")[is_last], piece);
        g_string_append(is_first ? g_string_truncate(message, 0) : message, piece);
        if (is_last) {
            note_message(expected, message->str, message->len);
            g_string_truncate(message, 0);
        }
    }
    g_string_append(stream, FP_MARK_LEAD);
    g_string_append(expected, FP_MARK_LEAD);
}

static void any_cutting_of_a_stream_reads_alike(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int round = 0; round < 100; round++) {
        fp_frames frames = fp_frames_new(&(fp_id){ "0123456789abcdef0123456789abcdef" });
        g_autoptr(GString) stream = g_string_new(NULL), expected = g_string_new(NULL);
        g_autoptr(GString) heard = g_string_new(NULL);
        fp_frame_sink sink = { note_valid_text, note_message, heard };
        make_stream(random, &frames, stream, expected);
        for (size_t at = 0, size; at < stream->len; at += size) {
            size = (size_t)g_rand_int_range(random, 1, 2 << round % 16);
            size = MIN(size, stream->len - at);
            fp_frames_add(&frames, stream->str + at, size, &sink);
        }
        fp_frames_flush(&frames, &sink);
        assert_string_equal(heard->str, expected->str);
        fp_frames_clear(&frames);
    }
}

static void endless_frames_and_messages_are_not_held(G_GNUC_UNUSED void **state)
{
    fp_id id = fp_id_new();
    fp_frames frames = fp_frames_new(&id);
    g_autoptr(GString) stream = g_string_new(frames.mark), heard = g_string_new(NULL);
    g_autofree char *piece = g_strnfill(FP_PIECE_BYTES, 'p');
    fp_frame_sink sink = { note_text, note_message, heard };
    g_string_append_printf(stream, "=%s%s", piece, piece);
    fp_frames_add(&frames, stream->str, stream->len, &sink);
    assert_int_equal(frames.held->len, 0);

    add_piece(g_string_truncate(stream, 0), &frames, FP_PIECE_NEXT, piece);
    for (int i = 0; i < 2 * FP_LARGEST_CODE_MESSAGE / FP_PIECE_BYTES; i++)
        fp_frames_add(&frames, stream->str, stream->len, &sink);
    assert_true(frames.message->len <= FP_LARGEST_CODE_MESSAGE);
    add_piece(g_string_truncate(stream, 0), &frames, FP_PIECE_LAST, "");
    add_piece(stream, &frames, FP_PIECE_WHOLE, "next");
    g_string_truncate(heard, 0);
    fp_frames_add(&frames, stream->str, stream->len, &sink);
    assert_string_equal(heard->str, "[!][next]");
    fp_frames_clear(&frames);
}

typedef struct {
    fp_code_listener listener;
    json_t *events;
} recorder;

static void record(fp_code_listener *self, json_t *event)
{
    json_array_append(((recorder *)self)->events, event);
}

static void a_listener_hears_only_what_is_well_formed(G_GNUC_UNUSED void **state)
{
    fp_id id = fp_id_new();
    fp_frames frames[] = { fp_frames_new(&id), fp_frames_new(&id) };
    g_autoptr(json_t) events = json_array();
    recorder heard = { { record }, events };
    g_auto(fp_transcript) transcript = fp_transcript_new(100, &heard.listener);
    transcript.frames = frames;
    g_autoptr(GString) stream = g_string_new("a");
    add_piece(stream, frames, FP_PIECE_WHOLE, "{'type':'result','text':'t','png':1,'other':'x'}");
    add_piece(stream, frames, FP_PIECE_WHOLE, "{'type':");
    add_piece(stream, frames, FP_PIECE_WHOLE, "{'type':'error','name':'E','value':[]}");
    fp_transcript_add(&transcript, 0, g_strdelimit(stream->str, "'", '"'), stream->len);
    fp_transcript_add(&transcript, 1, "b", 1);
    g_autofree char *text = fp_json_text(events, JSON_COMPACT);
    assert_string_equal(g_strdelimit(text, "\"", '\''),
                        "[{'type':'stdout','text':'a'},"
                        "{'type':'result','text':'t','is_main_result':false},"
                        "{'type':'error','name':'E','value':'','traceback':''},"
                        "{'type':'stderr','text':'b'}]");
    fp_frames_clear(&frames[0]);
    fp_frames_clear(&frames[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cutting_of_a_stream_reads_alike),
        cmocka_unit_test(endless_frames_and_messages_are_not_held),
        cmocka_unit_test(a_listener_hears_only_what_is_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
