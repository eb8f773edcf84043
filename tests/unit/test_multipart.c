#include <glib.h>

#include "fronts/e2b/multipart.h"

#define TYPE "multipart/form-data; boundary=\"ab\""

/* The parts as "<name>content|". */
static int note_begin(void *heard, const char *filename, G_GNUC_UNUSED fp_error *err)
{
    g_string_append_printf(heard, "<%s>", filename ? filename : "none");
    return 0;
}

static void note_piece(void *heard, const char *data, size_t size)
{
    g_string_append_len(heard, data, (gssize)size);
}

static int note_end(void *heard, G_GNUC_UNUSED fp_error *err)
{
    g_string_append_c(heard, '|');
    return 0;
}

/* Fed in pieces of random sizes. NULL if it is refused. */
static GString *parse(const GString *body, GRand *dice)
{
    fp_error err;
    g_autoptr(GString) heard = g_string_new(NULL);
    g_autoptr(fp_multipart) reader = fp_multipart_new(
        TYPE, (fp_multipart_sink){ note_begin, note_piece, note_end, heard }, &err);
    for (size_t at = 0, size; at < body->len; at += size) {
        size_t wanted = (size_t)g_rand_int_range(dice, 1, 40);
        size = MIN(wanted, body->len - at);
        if (fp_multipart_feed(reader, body->str + at, size, &err) < 0)
            return NULL;
    }
    return fp_multipart_finish(reader, &err) < 0 ? NULL : g_steal_pointer(&heard);
}

/* Full of what is nearly a delimiter. */
static void add_part(GString *body, GString *expected, GRand *dice)
{
    static const char *const pieces[] = { "\r\n", "\r\n--", "\r\n--a.", "x--ab", "\r\n\r\n", "\r" };
    int name = g_rand_int_range(dice, 0, 3);
    g_string_append(body, "--ab\r\nContent-Disposition: form-data; name=\"file\"");
    g_string_append(body, ((const char *[]){ "", "; filename=\"a%22;b\"", ";FILENAME=c" }[name]));
    g_string_append(body, "\r\nContent-Type: text/plain\r\n\r\n");
    g_string_append(expected, ((const char *[]){ "<none>", "<a\";b>", "<c>" }[name]));
    for (int count = g_rand_int_range(dice, 0, 8); count > 0; count--) {
        const char *piece = pieces[g_rand_int_range(dice, 0, G_N_ELEMENTS(pieces))];
        gssize size = (gssize)strlen(piece) + g_rand_boolean(dice); /* perhaps with its NUL */
        g_string_append_len(body, piece, size);
        g_string_append_len(expected, piece, size);
    }
    g_string_append(body, "\r\n");
    g_string_append_c(expected, '|');
}

static void test_parts_survive_any_split(void)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(8);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) body = g_string_new(round % 2 ? "a preamble\r\n" : ""),
                           expected = g_string_new(NULL);
        for (int parts = round % 4; parts > 0; parts--)
            add_part(body, expected, dice);
        g_autoptr(GString) heard = parse(g_string_append(body, "--ab--"), dice);
        g_assert_nonnull(heard);
        g_assert_cmpmem(heard->str, heard->len, expected->str, expected->len);
        g_assert_null(
            parse(g_string_truncate(body, (gsize)g_rand_int_range(dice, 0, (int)body->len)), dice));
    }
}

static void test_endless_headers_are_refused(void)
{
    fp_error err;
    g_autofree char *line = g_strnfill(64 << 10, 'x');
    g_autoptr(fp_multipart) reader = fp_multipart_new(TYPE, (fp_multipart_sink){ 0 }, &err);
    g_assert_cmpint(fp_multipart_feed(reader, "--ab\r\n", 6, &err), ==, 0);
    g_assert_cmpint(fp_multipart_feed(reader, line, strlen(line), &err), ==, -1);
    g_assert_null(fp_multipart_new("multipart/form-data", (fp_multipart_sink){ 0 }, &err));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/multipart/parts-survive-any-split", test_parts_survive_any_split);
    g_test_add_func("/multipart/endless-headers-are-refused", test_endless_headers_are_refused);
    return g_test_run();
}
