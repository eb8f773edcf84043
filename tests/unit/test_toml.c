#include "support.h"

#include <string.h>

#include "base/toml.h"

static const char sample[] = "title = 'a.b' # it's a comment\n"
                             "[task.limits]\n"
                             "cpus = 2\n"
                             "seconds = 1.5\n"
                             "far = inf\n"
                             "[[step]]\n"
                             "on = true\n"
                             "day = 2024-05-27\n"
                             "text = \"\"\"\n\"x\\\"\"\"\"\"\n"
                             "list = [{ a = [] }]\n";

static void every_type_becomes_json(G_GNUC_UNUSED void **state)
{
    fp_error err;
    g_autoptr(json_t) parsed = fp_toml_parse(sample, strlen(sample), &err);
    g_autofree char *text = fp_json_text(parsed, JSON_COMPACT | JSON_SORT_KEYS);
    assert_string_equal(text,
                        "{\"step\":[{\"day\":\"2024-05-27\",\"list\":[{\"a\":[]}],\"on\":true,"
                        "\"text\":\"\\\"x\\\"\\\"\"}],\"task\":{\"limits\":{\"cpus\":2,"
                        "\"far\":\"inf\",\"seconds\":1.5}},\"title\":\"a.b\"}");
}

static void a_broken_document_gets_its_line(G_GNUC_UNUSED void **state)
{
    fp_error err;
    assert_null(fp_toml_parse("a = 1\nb = \n", 11, &err));
    assert_true(g_str_has_prefix(err.message, "line 2: "));
}

static void depth_is_limited_outside_strings_only(G_GNUC_UNUSED void **state)
{
    fp_error err;
    g_autoptr(GString) dotted = g_string_new(NULL);
    for (int i = 0; i < 200000; i++)
        g_string_append(dotted, "a.");
    g_autofree char *key = g_strdup_printf("%s%sa = 1", sample, dotted->str);
    g_autofree char *value = g_strdup_printf("%sa = '%s'", sample, dotted->str);
    assert_null(fp_toml_parse(key, strlen(key), &err));
    assert_int_equal(err.code, FP_TOO_LARGE);
    g_autoptr(json_t) parsed = fp_toml_parse(value, strlen(value), &err);
    assert_non_null(parsed);
}

static void damaged_text_parses_or_fails_with_a_message(G_GNUC_UNUSED void **state)
{
    static const char marks[] = "[]{}\"'\\.=,#\n\r\t _-+:0xeTZ\xff\xc3";
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int round = 0; round < 20000; round++) {
        fp_error err = { 0 };
        g_autofree char *text = g_strdup(sample);
        for (int i = 0; i <= round % 4; i++)
            text[g_rand_int_range(random, 0, sizeof sample - 1)] =
                marks[g_rand_int_range(random, 0, sizeof marks - 1)];
        g_autoptr(json_t) parsed = fp_toml_parse(text, strlen(text), &err);
        assert_true(json_is_object(parsed) || *err.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_becomes_json),
        cmocka_unit_test(a_broken_document_gets_its_line),
        cmocka_unit_test(depth_is_limited_outside_strings_only),
        cmocka_unit_test(damaged_text_parses_or_fails_with_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
