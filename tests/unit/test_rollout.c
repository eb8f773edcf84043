#include "support.h"

#include <math.h>

#include "model/completion.h"
#include "rollout/output/summary.h"
#include "rollout/tasks/task.h"

/* By counting the subsets of k attempts, of which the lowest `passed` passed. */
static double counted_pass_at(int k, int graded, int passed)
{
    double subsets = 0, passing = 0;
    for (unsigned subset = 0; subset < 1U << graded; subset++) {
        bool counts = __builtin_popcount(subset) == k;
        subsets += counts;
        passing += counts && subset % (1U << passed) != 0;
    }
    return passing / subsets;
}

static void pass_at_k_is_the_share_of_subsets_that_pass(void **state G_GNUC_UNUSED)
{
    for (int graded = 1; graded <= 9; graded++)
        for (int passed = 0; passed <= graded; passed++)
            for (int k = 1; k <= graded; k++)
                assert_true(fabs(fp_pass_at(k, graded, passed) -
                                 counted_pass_at(k, graded, passed)) < 1e-12);
}

/* Swaps values, at any depth, for ones of other types. */
static json_t *garble(json_t *value, GRand *random)
{
    static const char *const others[] = { "null",  "7",  "-1",   "0.5", "\"\"",
                                          "\"x\"", "[]", "[{}]", "{}",  "true" };
    if (g_rand_int_range(random, 0, 14) == 0)
        return json_loads(others[g_rand_int_range(random, 0, G_N_ELEMENTS(others))],
                          JSON_DECODE_ANY, NULL);
    json_t *copy = json_copy(value), *member;
    const char *key;
    for (size_t i = 0; i < json_array_size(copy); i++)
        json_array_set_new(copy, i, garble(json_array_get(value, i), random));
    json_object_foreach (value, key, member)
        json_object_set_new(copy, key, garble(member, random));
    return copy;
}

static void assert_fit_to_send(const json_t *message)
{
    const json_t *calls = json_object_get(message, "tool_calls");
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    assert_true(fp_text(message, "content") || json_array_size(calls) > 0);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i),
                     *function = json_object_get(call, "function");
        assert_true(fp_text(function, "name") && fp_text(function, "arguments"));
        assert_true(g_hash_table_add(ids, (char *)fp_text(call, "id")));
    }
}

static void any_completion_is_refused_or_fit_to_send_back(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autoptr(json_t) calls =
        json_pack("[{si ss s{ss ss}} {si ss s{ss s{}}}]", "index", 0, "id", "call_2", "function",
                  "name", "shell", "arguments", "{}", "index", 1, "id", "call_2", "function",
                  "name", "run", "arguments");
    g_autoptr(json_t) message = json_pack("{ss sO}", "content", "text", "tool_calls", calls);
    g_autoptr(json_t) sound =
        json_pack("{s[{sO sO ss s{s[{sf}]}}] s{si}}", "choices", "message", message, "delta",
                  message, "finish_reason", "stop", "logprobs", "content", "logprob", -0.5, "usage",
                  "prompt_tokens", 3);
    int read = 0;
    for (int round = 0; round < 4000; round++) {
        fp_error err;
        g_auto(fp_model_reply) reply = { 0 };
        g_autoptr(json_t) whole = garble(sound, random);
        g_autofree char *text = fp_json_text(whole, 0);
        g_autofree char *events = g_strdup_printf("data: %s\r\n\r\ndata: [DONE]\n", text);
        g_autoptr(json_t) joined = fp_completion_join(events);
        if (fp_completion_read(round % 2 ? whole : joined, NULL, &reply, &err) < 0)
            continue;
        assert_fit_to_send(reply.message);
        read++;
    }
    assert_in_range(read, 1000, 3999);
}

static void a_stream_may_have_a_mark_and_events_of_several_lines(void **state G_GNUC_UNUSED)
{
    static const char *const line_ends[] = { "\n", "\r\n", "\r" };
    for (size_t i = 0; i < G_N_ELEMENTS(line_ends); i++) {
        g_autoptr(GString) events = g_string_new(
            "\uFEFFdata: {\"choices\":|: a comment|data:[{\"delta\": {\"content\": \"a\"}}]}||"
            "id: 1|data: {\"choices\": [{\"finish_reason\": \"stop\"}]}||data: [DONE]||");
        g_string_replace(events, "|", line_ends[i], 0);
        g_autoptr(json_t) joined = fp_completion_join(events->str);
        g_auto(fp_model_reply) reply = { 0 };
        fp_error err;
        assert_int_equal(fp_completion_read(joined, NULL, &reply, &err), 0);
        assert_string_equal(fp_text(reply.message, "content"), "a");
    }
}

static void any_task_is_refused_in_one_line_or_has_its_types(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autoptr(json_t) sound =
        json_pack("{ss ss s{ss} ss s[i] ss s{si}}", "id", "a/b@c", "prompt", "p", "files", "f",
                  "text", "verify", "true", "ports", 80, "memory", "1g", "metadata", "level", 1);
    int taken = 0;
    for (int round = 0; round < 2000; round++) {
        fp_error err;
        g_autoptr(json_t) given = garble(sound, random);
        g_autofree char *line = fp_json_text(given, 0);
        g_autoptr(json_t) task = fp_task_from_line(line, strlen(line), "line-1", &err);
        taken += task != NULL;
        if (task)
            assert_true(*fp_text(task, "prompt") && *fp_text(task, "id") &&
                        !strpbrk(fp_text(task, "id"), "/@+"));
        else
            assert_true(*err.message && !strchr(err.message, '\n'));
    }
    assert_in_range(taken, 500, 1999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pass_at_k_is_the_share_of_subsets_that_pass),
        cmocka_unit_test(any_completion_is_refused_or_fit_to_send_back),
        cmocka_unit_test(a_stream_may_have_a_mark_and_events_of_several_lines),
        cmocka_unit_test(any_task_is_refused_in_one_line_or_has_its_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
