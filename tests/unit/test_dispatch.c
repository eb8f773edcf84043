#include "support.h"

#include <string.h>

#include "core/args.h"
#include "core/dispatch.h"
#include "database/db.h"
#include "ledger/verify.h"

static void sql(const char *statement)
{
    fp_error err;
    g_autoptr(fp_query) query = fp_query_new(statement, &err);
    assert_ok(query ? fp_query_step(query, &err) : -1, err);
}

static int echo(fp_call *call, fp_error *err)
{
    const char *mode = fp_arg_string(call, "mode");
    if (mode)
        assert_ok(fp_call_require_started(call, err), *err);
    if (g_strcmp0(mode, "die") == 0)
        fp_db_close();
    return json_object_update(call->result, call->args);
}

static const fp_arg echo_args[] = {
    { "text", FP_TEXT, .required = true },
    { "words", FP_STRINGS },
    { "count", FP_INTEGER },
    { "wait", FP_DURATION },
    { "room", FP_SIZE },
    { "env", FP_STRING_MAP, .secret = true },
    { "path", FP_STRING, .role = FP_OPERATOR },
    { "mode", FP_STRING, .choices = (const char *const[]){ "slow", "die", NULL } },
    { 0 },
};
static const fp_tool echo_tool = { "echo", .shared_args = echo_args, .run = echo,
                                   .family = FP_FAMILY_INFO, .keeps_to_scope = true };
static const fp_tool admin_tool = { "admin", .role = FP_OPERATOR, .run = echo };
static const fp_caller agent = { "test", FP_AGENT }, admin = { "test", FP_OPERATOR };

static void open_ledger(void)
{
    static const fp_tool *const tools[] = { &echo_tool, &admin_tool, NULL };
    fp_error err;
    fp_registry_set(tools);
    assert_ok(fp_db_open(&err), err);
    assert_ok(fp_ledger_open(&err), err);
}

static json_t *call(const fp_caller *caller, const char *tool, const char *args)
{
    return fp_dispatch_text(caller, tool, args, strlen(args));
}

static const char *error_field(const json_t *envelope, const char *field)
{
    const char *text =
        json_string_value(json_object_get(json_object_get(envelope, "error"), field));
    return text ? text : "none";
}

static int append_row(void *text, const fp_row *row, fp_error *err G_GNUC_UNUSED)
{
    fp_row_append_line(text, row, false);
    return 0;
}

/* The ledger's text, which must be a sound chain of so many rows. */
static GString *ledger_of(int64_t rows)
{
    fp_error err;
    fp_ledger_verdict verdict = { 0 };
    assert_ok(fp_ledger_verify(&verdict, &err), err);
    assert_int_equal(verdict.head.seq, rows);
    GString *text = g_string_new(NULL);
    assert_ok(fp_ledger_read(NULL, 1, rows, append_row, text, &err), err);
    return text;
}

static void refusals_name_the_cause_and_are_recorded(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][4] = {
        { "ecko", "{\"env\":{\"A\":\"hunter2\"}}", "unknown_tool", "did you mean 'echo'" },
        { "admin", "{}", "denied", "operator" },
        { "echo", "{\"text\":\"\",\"path\":\"/\"}", "denied", "'path'" },
        { "echo", "{\"text\":null}", "missing_args", "'text'" },
        { "echo", "{\"enw\":\"hunter2\"}", "invalid_args", "did you mean 'env'" },
        { "echo", "{\"env\":[\"hunter2\"]}", "invalid_args", "env must be an object" },
        { "echo", "{\"words\":[\"a\\u0000\"]}", "invalid_args", "no NUL" },
        { "echo", "{\"count\":1.5}", "invalid_args", "whole number" },
        { "echo", "{\"count\":1e300}", "invalid_args", "whole number" },
        { "echo", "{\"wait\":0}", "invalid_args", "above 0" },
        { "echo", "{\"room\":\"12x\"}", "invalid_args", "room: '12x' is not a size" },
        { "echo", "{\"mode\":\"x\"}", "invalid_args", "slow, die" },
        { "echo", "[\"hunter2\"]", "invalid_args", "JSON object" },
        { "echo", "{\n\"env\" \"hunter2\"}", "invalid_args", "line 2, column 15" },
        { "echo", "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]",
          "too_large", "nest" },
    };
    open_ledger();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) envelope = call(&agent, cases[i][0], cases[i][1]);
        assert_string_equal(error_field(envelope, "code"), cases[i][2]);
        if (!strstr(error_field(envelope, "message"), cases[i][3]))
            fail_msg("%s", error_field(envelope, "message"));
    }
    g_autoptr(GString) ledger = ledger_of(G_N_ELEMENTS(cases));
    assert_null(strstr(ledger->str, "hunter2"));
}

static void a_tool_sees_plain_values(void **state G_GNUC_UNUSED)
{
    open_ledger();
    g_autoptr(json_t) envelope =
        call(&admin, "echo",
             "\xEF\xBB\xBF{\"text\":\"\",\"path\":\"/"
             "\",\"wait\":\"1m\",\"room\":\"1k\",\"count\":2.0,\"env\":null}");
    g_autofree char *result = fp_json_text(json_object_get(envelope, "result"), JSON_COMPACT);
    assert_string_equal(result,
                        "{\"text\":\"\",\"path\":\"/\",\"wait\":60.0,\"room\":1024,\"count\":2}");
}

static void rows_are_capped_and_hold_no_secret(void **state G_GNUC_UNUSED)
{
    open_ledger();
    g_autofree char *filler = g_strnfill(1 << 20, '\x01');
    g_autoptr(json_t) args = json_pack("{ss++ s{ss} s[]}", "text", "hunter2 ", filler, " END",
                                       "env", "A", "hunter2", "words");
    for (int i = 0; i < 10000; i++)
        json_array_append_new(json_object_get(args, "words"), json_string("word"));
    g_autoptr(json_t) envelope = fp_dispatch(&agent, "echo", args);
    assert_true(json_equal(json_object_get(envelope, "result"), args));
    g_autoptr(GString) ledger = ledger_of(1);
    assert_in_range(ledger->len, 1000, 18000);
    assert_null(strstr(ledger->str, "hunter2"));
    assert_non_null(strstr(ledger->str, " END\""));
    assert_non_null(strstr(ledger->str, "\"abridged\":true"));

    for (int i = 0; i < FP_ARGS_MAX_BYTES >> 20; i++)
        json_array_append(json_object_get(args, "words"), json_object_get(args, "text"));
    g_autoptr(json_t) refusal = fp_dispatch(&agent, "echo", args);
    assert_string_equal(error_field(refusal, "code"), "too_large");
}

static void a_call_with_no_row_is_not_ok(void **state G_GNUC_UNUSED)
{
    open_ledger();
    sql("PRAGMA max_page_count = 1");
    g_autofree char *text = g_strnfill(5000, 'x');
    g_autoptr(json_t) args = json_pack("{ss}", "text", text);
    g_autoptr(json_t) envelope = fp_dispatch(&agent, "echo", args);
    assert_string_equal(error_field(envelope, "code"), "unavailable");
    assert_non_null(strstr(error_field(envelope, "message"), "free some disk space"));
    assert_true(json_equal(json_object_get(json_object_get(envelope, "error"), "result"), args));

    sql("PRAGMA max_page_count = 1000");
    g_autoptr(json_t) later = fp_dispatch(&agent, "echo", args);
    assert_true(json_is_true(json_object_get(later, "ok")));
    g_string_free(ledger_of(1), TRUE);
}

static void a_started_call_gets_one_row_however_it_ends(void **state G_GNUC_UNUSED)
{
    open_ledger();
    json_decref(call(&agent, "echo", "{\"text\":\"\",\"mode\":\"slow\"}"));
    json_decref(call(&agent, "echo", "{\"text\":\"\",\"mode\":\"die\"}"));
    open_ledger();
    open_ledger();
    g_autoptr(GString) ledger = ledger_of(2);
    assert_true(strstr(ledger->str, "\"code\":\"interrupted\"") > strchr(ledger->str, '\n'));
}

static void *call_many(void *unused G_GNUC_UNUSED)
{
    for (int i = 0; i < 200; i++)
        json_decref(call(&agent, "echo", "{\"text\":\"\"}"));
    return NULL;
}

static void calls_on_many_threads_form_one_chain(void **state G_GNUC_UNUSED)
{
    open_ledger();
    GThread *threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("caller", call_many, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        g_thread_join(threads[i]);
    g_string_free(ledger_of(800), TRUE);
}

static int close_and_leave(void **state)
{
    fp_db_close();
    return scratch_leave(state);
}
#define ledger_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, close_and_leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ledger_test(refusals_name_the_cause_and_are_recorded),
        ledger_test(a_tool_sees_plain_values),
        ledger_test(rows_are_capped_and_hold_no_secret),
        ledger_test(a_call_with_no_row_is_not_ok),
        ledger_test(a_started_call_gets_one_row_however_it_ends),
        ledger_test(calls_on_many_threads_form_one_chain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
