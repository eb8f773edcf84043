#include "support.h"

#include <math.h>
#include <string.h>

#include "ledger/canonical.h"

static void assert_canonical(json_t *owned, const char *expected)
{
    g_autoptr(json_t) value = owned;
    g_autoptr(GString) text = fp_canonical(value);
    assert_string_equal(text->str, expected);
}

static void numbers_are_written_as_ecmascript_does(void **state G_GNUC_UNUSED)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        { -0.0, "0" },
        { 4.5, "4.5" },
        { 100, "100" },
        { 0.1 + 0.2, "0.30000000000000004" },
        { 1e-6, "0.000001" },
        { -1.5e-7, "-1.5e-7" },
        { 1e20, "100000000000000000000" },
        { 1e21, "1e+21" },
        { 1e23, "1e+23" },
        { 0x1p68, "295147905179352830000" },
        { 0x1p-1074, "5e-324" },
        { 0x1p-44, "5.684341886080802e-14" },
        { 0x1.fffffffffffffp1023, "1.7976931348623157e+308" },
        { 1424953923781206.25, "1424953923781206.2" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_canonical(json_real(cases[i].value), cases[i].text);
    assert_canonical(json_integer(INT64_MAX), "9223372036854776000");
}

static void keys_sort_by_utf16_and_strings_escape_the_least(void **state G_GNUC_UNUSED)
{
    assert_canonical(
        json_loads("{\"\\ufb33\":1, \"\\ud83d\\ude00\":2, \"b\":[true,null], \"\":{}, \"ab\":0}", 0,
                   NULL),
        "{\"\":{},\"ab\":0,\"b\":[true,null],\"\U0001F600\":2,\"\uFB33\":1}");
    assert_canonical(json_stringn_nocheck("\0\x1f\b\t\n\f\r\"\\/\x7f\xc3\xa9", 13),
                     "\"\\u0000\\u001f\\b\\t\\n\\f\\r\\\"\\\\/\x7f\xc3\xa9\"");
}

static json_t *random_bytes(GRand *random)
{
    static const char alphabet[] =
        "a\"\\\n\x1b\x7f\xc2\x9b\xe2\x80\xae\xed\xa0\xef\xbf\xf0\xf3\x9f\x81\xff";
    char text[12] = { 0 };
    for (int i = g_rand_int_range(random, 0, sizeof text); i-- > 0;)
        text[i] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
    return fp_json_bytes(text);
}

/* The hash is of what a caller reads, whatever the bytes, and however they were escaped. */
static void any_value_reads_back_the_same(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 5000; i++) {
        g_autoptr(json_t) key = random_bytes(random);
        double number = ldexp(g_rand_double(random), g_rand_int_range(random, -1080, 1024));
        g_autoptr(json_t) value = json_pack("{sf}", "number", number);
        json_object_set_new_nocheck(value, json_string_value(key), random_bytes(random));
        g_autoptr(GString) text = fp_canonical(value);
        g_autoptr(GString) inert = g_string_new(NULL);
        fp_append_inert_json(inert, text->str, text->len);
        assert_null(strpbrk(inert->str, "\x1b\x7f"));
        assert_null(strstr(inert->str, "\xc2\x9b"));
        assert_null(strstr(inert->str, "\xe2\x80\xae"));
        g_autoptr(json_t) read = json_loads(inert->str, JSON_DECODE_INT_AS_REAL, NULL);
        g_autoptr(json_t) valid = fp_json_valid(value);
        assert_true(json_equal(read, valid));
    }
}

static void printed_numbers_are_exact_and_short(void **state G_GNUC_UNUSED)
{
    static const char written[] = "[0.1,1798904344.123456,-0.30000000000000004,1.0,1e-7,"
                                  "1.7976931348623157e308,9007199254740993,true,"
                                  "\"\\\"0.10000000000000001\\\\\",0.7]";
    g_autoptr(json_t) numbers = json_loads(written, 0, NULL);
    g_autofree char *printed = fp_json_text(numbers, JSON_COMPACT);
    assert_string_equal(printed, written);

    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 5000; i++) {
        double number = ldexp(g_rand_double(random), g_rand_int_range(random, -1080, 1024));
        g_autoptr(json_t) value = json_pack("[o{sf}]", random_bytes(random), "number", number);
        g_autofree char *text = fp_json_text(value, JSON_INDENT(1));
        g_autoptr(json_t) read = json_loads(text, JSON_ALLOW_NUL, NULL),
                          valid = fp_json_valid(value);
        assert_true(json_equal(read, valid));
    }
}

static void the_hash_is_sha256(void **state G_GNUC_UNUSED)
{
    g_autofree char *expected = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "abc", 3);
    assert_string_equal(fp_sha256("abc", 3).text, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_written_as_ecmascript_does),
        cmocka_unit_test(keys_sort_by_utf16_and_strings_escape_the_least),
        cmocka_unit_test(any_value_reads_back_the_same),
        cmocka_unit_test(printed_numbers_are_exact_and_short),
        cmocka_unit_test(the_hash_is_sha256),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
