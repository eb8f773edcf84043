#include "core/schema.h"
#include "support.h"

static json_t *parse(const char *single_quoted)
{
    g_autofree char *text = g_strdelimit(g_strdup(single_quoted), "'", '"');
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

static json_t *prepare(const char *text, fp_error *err)
{
    g_autoptr(json_t) given = parse(text);
    return fp_schema_prepare(given, err);
}

static void each_keyword_admits_and_refuses(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][3] = {
        { "{'type': 'integer'}", "3.0", "3.5" },
        { "{'type': ['string', 'null']}", "null", "false" },
        { "{'enum': [1, 'a']}", "1.0", "'1'" },
        { "{'const': {'a': 1, 'b': 2}}", "{'b': 2, 'a': 1}", "{'a': 1}" },
        { "{'minimum': 1}", "1", "0.9" },
        { "{'maximum': 1}", "1", "2" },
        { "{'exclusiveMinimum': 1}", "1.1", "1" },
        { "{'exclusiveMaximum': 1}", "'a'", "1" },
        { "{'multipleOf': 0.1}", "0.3", "0.35" },
        { "{'maxLength': 1}", "'\u00e9'", "'ab'" },
        { "{'minLength': 2}", "'ab'", "'\u00e9'" },
        { "{'pattern': 'b|^c'}", "'a\\nb'", "'ac'" },
        { "{'pattern': '^a$'}", "'a'", "'a\\n'" },
        { "{'pattern': '^\\\\d\\\\w$'}", "'3e'", "'\u0663\u00e9'" },
        { "{'pattern': '^[\\\\u4e00-\\\\u9fff][^]$'}", "'\u4e2d\\n'", "'a\\n'" },
        { "{'prefixItems': [{'minimum': 1}], 'items': {'$ref': '#/prefixItems/0'}}", "[1, 1]",
          "[1, 0]" },
        { "{'$defs': {'a/b[c]': {'minimum': 1}}, '$ref': '#/$defs/a~1b%5Bc%5D'}", "1", "0" },
        { "{'prefixItems': [{'type': 'string'}], 'items': {'type': 'number'}}", "['a', 1]",
          "['a', 'b']" },
        { "{'minItems': 1, 'uniqueItems': true}", "[1, '1']", "[1, 1.0]" },
        { "{'maxItems': 1}", "[1]", "[1, 2]" },
        { "{'required': ['a']}", "{'a': null}", "{}" },
        { "{'properties': {'a': true}, 'additionalProperties': false}", "{'a': 1}", "{'b': 1}" },
        { "{'propertyNames': {'maxLength': 1}, 'minProperties': 1}", "{'a': 1}", "{'ab': 1}" },
        { "{'anyOf': [{'minimum': 5}, {'maximum': 1}]}", "0", "3" },
        { "{'oneOf': [{'minimum': 1}, {'maximum': 5}]}", "9", "3" },
        { "{'allOf': [{'minimum': 1}, {'not': {'const': 2}}]}", "1", "2" },
        { "{'$defs': {'n': {'minimum': 1}}, 'items': {'$ref': '#/$defs/n', 'maximum': 2}}", "[1]",
          "[0]" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fp_error err;
        g_autoptr(json_t) schema = prepare(cases[i][0], &err);
        g_autoptr(json_t) good = parse(cases[i][1]), bad = parse(cases[i][2]);
        assert_ok(schema ? fp_schema_check(schema, good, "it", &err) : -1, err);
        if (fp_schema_check(schema, bad, "it", &err) == 0)
            fail_msg("%s admits %s", cases[i][0], cases[i][2]);
    }
}

static void what_cannot_be_enforced_is_refused(G_GNUC_UNUSED void **state)
{
    static const char *const schemas[] = {
        "{'properties': {'a': {'patternProperties': {}}}}",
        "{'type': 'text'}",
        "{'minimum': '1'}",
        "{'pattern': '('}",
        "{'items': [{}]}",
        "{'required': true}",
        "{'$ref': 'https://example.org/a'}",
        "{'$defs': {'a': {'items': {'$ref': '#/$defs/a'}}}, '$ref': '#/$defs/a'}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(schemas); i++)
        assert_null(prepare(schemas[i], &(fp_error){ 0 }));
}

static void a_pattern_that_spins_is_given_up_even_under_not(G_GNUC_UNUSED void **state)
{
    fp_error err;
    g_autoptr(json_t) schema = prepare("{'not': {'pattern': '(a+)+$'}}", &err);
    g_autoptr(json_t) value = parse("'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!'");
    assert_int_equal(fp_schema_check(schema, value, "it", &err), -1);
    assert_int_equal(err.code, FP_TOO_LARGE);
}

static void a_pattern_gets_only_so_much_memory(G_GNUC_UNUSED void **state)
{
    fp_error err;
    g_autofree char *text = g_strnfill(16 << 10, 'a');
    g_autoptr(json_t) value = json_string(text);
    g_autoptr(GString) pattern = g_string_new("^(a|b)*$");
    g_autoptr(json_t) plain = json_pack("{ss}", "pattern", pattern->str);
    assert_ok(fp_schema_check(plain, value, "it", &err), err);
    for (int i = 0; i < 200; i++)
        g_string_append(pattern, "()");
    g_autoptr(json_t) grouped = json_pack("{ss}", "pattern", pattern->str);
    assert_int_equal(fp_schema_check(grouped, value, "it", &err), -1);
    assert_int_equal(err.code, FP_TOO_LARGE);
}

static void multiples_agree_with_whole_numbers(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int i = 0; i < 5000; i++) {
        int step = g_rand_int_range(random, 1, 9), cents = g_rand_int_range(random, -99999, 99999);
        g_autoptr(json_t) schema = json_pack("{sf}", "multipleOf", step / 100.0);
        g_autoptr(json_t) value = json_real(cents / 100.0);
        assert_int_equal(fp_schema_check(schema, value, "it", &(fp_error){ 0 }) == 0,
                         cents % step == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_keyword_admits_and_refuses),
        cmocka_unit_test(what_cannot_be_enforced_is_refused),
        cmocka_unit_test(a_pattern_that_spins_is_given_up_even_under_not),
        cmocka_unit_test(a_pattern_gets_only_so_much_memory),
        cmocka_unit_test(multiples_agree_with_whole_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
