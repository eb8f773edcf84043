#include <zlib.h>

#include "providers/aws/eventstream.h"
#include "support.h"

static void append_number(GByteArray *bytes, size_t number)
{
    guint32 big = GUINT32_TO_BE((guint32)number);
    g_byte_array_append(bytes, (guint8 *)&big, sizeof big);
}

static GByteArray *message(const char *headers, size_t headers_size, const char *payload)
{
    GByteArray *bytes = g_byte_array_new();
    append_number(bytes, 16 + headers_size + strlen(payload));
    append_number(bytes, headers_size);
    append_number(bytes, crc32(0, bytes->data, bytes->len));
    g_byte_array_append(bytes, (const guint8 *)headers, (guint)headers_size);
    g_byte_array_append(bytes, (const guint8 *)payload, (guint)strlen(payload));
    append_number(bytes, crc32(0, bytes->data, bytes->len));
    return bytes;
}

/* A flag, an integer and some bytes come before the two that matter. */
static const char headers[] = "\1f\0"
                              "\1i\4wxyz"
                              "\1b\6\0\2yz"
                              "\15:message-type\7\0\5event"
                              "\13:event-type\7\0\6result";

static int read_first(const GByteArray *bytes, size_t size, fp_stream_event *event)
{
    fp_error err;
    g_autofree void *exact = g_memdup2(bytes->data, size);
    return fp_event_stream_next(exact, size, &(size_t){ 0 }, event, &err);
}

static void reads_messages_in_turn(G_GNUC_UNUSED void **state)
{
    g_autoptr(GByteArray) both = message(headers, sizeof headers - 1, "{}"),
                          last = message("", 0, "x");
    g_byte_array_append(both, last->data, last->len);
    fp_stream_event event;
    fp_error err;
    size_t offset = 0;
    assert_int_equal(fp_event_stream_next(both->data, both->len, &offset, &event, &err), 1);
    assert_string_equal(event.type, "event");
    assert_string_equal(event.name, "result");
    assert_int_equal(event.payload_size, 2);
    assert_memory_equal(event.payload, "{}", 2);
    assert_int_equal(fp_event_stream_next(both->data, both->len, &offset, &event, &err), 1);
    assert_string_equal(event.name, "");
    assert_int_equal(fp_event_stream_next(both->data, both->len, &offset, &event, &err), 0);
}

static void refuses_every_cut_and_every_flipped_bit(G_GNUC_UNUSED void **state)
{
    g_autoptr(GByteArray) bytes = message(headers, sizeof headers - 1, "{}");
    fp_stream_event event;
    for (size_t size = 1; size < bytes->len; size++)
        assert_int_equal(read_first(bytes, size, &event), -1);
    for (size_t bit = 0; bit < (size_t)bytes->len * 8; bit++) {
        bytes->data[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(read_first(bytes, bytes->len, &event), -1);
        bytes->data[bit / 8] ^= 1 << bit % 8;
    }
}

static void keeps_within_any_headers(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int accepted = 0, rounds = 5000;
    for (int round = 0; round < rounds; round++) {
        g_autofree char *changed = g_memdup2(headers, sizeof headers);
        changed[g_rand_int_range(random, 0, sizeof headers)] = (char)g_rand_int(random);
        g_autoptr(GByteArray) bytes = message(changed, sizeof headers - 1, "{}");
        fp_stream_event event;
        if (read_first(bytes, bytes->len, &event) == 1) {
            accepted++;
            assert_int_equal(event.payload_size, 2);
        }
    }
    assert_in_range(accepted, 1, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_messages_in_turn),
        cmocka_unit_test(refuses_every_cut_and_every_flipped_bit),
        cmocka_unit_test(keeps_within_any_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
