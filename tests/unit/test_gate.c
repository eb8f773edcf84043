#include "support.h"

#include "approvals/approvals.h"
#include "core/dispatch.h"
#include "database/db.h"
#include "ledger/ledger.h"
#include "providers/native/protected.h"

static int nothing(fp_call *call G_GNUC_UNUSED, fp_error *err G_GNUC_UNUSED)
{
    return 0;
}

static void a_tool_that_declares_too_little_is_closed_to_agents(void **state G_GNUC_UNUSED)
{
    static const fp_tool whole = { "whole", .run = nothing, .family = FP_FAMILY_INFO,
                                   .keeps_to_scope = true };
    static const fp_tool bare = { "bare", .run = nothing };
    static const fp_tool no_family = { "no_family", .run = nothing, .keeps_to_scope = true };
    static const fp_tool no_scope = { "no_scope", .run = nothing, .family = FP_FAMILY_INFO };
    static const fp_tool on_host = { "on_host", .effect = FP_CHANGES_HOST, .run = nothing,
                                     .family = FP_FAMILY_INFO, .keeps_to_scope = true };
    static const fp_tool *const tools[] = { &whole, &bare, &no_family, &no_scope, &on_host, NULL };
    fp_registry_set(tools);
    for (const fp_tool *const *tool = tools; *tool; tool++) {
        for (fp_role role = FP_AGENT; role <= FP_OPERATOR; role++) {
            g_autoptr(json_t) envelope =
                fp_dispatch(&(fp_caller){ "test", role }, (*tool)->name, NULL);
            assert_int_equal(json_is_true(json_object_get(envelope, "ok")),
                             role == FP_OPERATOR || *tool == &whole);
        }
    }
}

static fp_question question_about(const char *realm, const char *identity)
{
    return (fp_question){ "call", realm, NULL, identity, "subject", "why", .pending_s = 600 };
}

static void the_queue_agrees_with_a_model(void **state G_GNUC_UNUSED)
{
    /* Joined without a separator, the first two would be one question. */
    static const char *const parts[][2] = {
        { "a", "bc" }, { "ab", "c" }, { "a", "c" }, { "", "" }
    };
    fp_answer model[G_N_ELEMENTS(parts)] = { 0 };
    fp_error err;
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 2000; round++) {
        int which = g_rand_int_range(random, 0, G_N_ELEMENTS(parts));
        fp_answer *expected = &model[which];
        bool was_pending = expected->state == FP_APPROVAL_PENDING;
        if (g_rand_boolean(random)) {
            fp_reply reply = { .approved = g_rand_boolean(random) };
            assert_int_equal(fp_approval_answer(expected->id, &reply, &err) == 0, was_pending);
            if (was_pending)
                expected->state = reply.approved ? FP_APPROVAL_APPROVED : FP_APPROVAL_DENIED;
            continue;
        }
        g_auto(fp_answer) answer = { 0 };
        fp_question question = question_about(parts[which][0], parts[which][1]);
        assert_ok(fp_approval_ask(&question, &answer, &err), err);
        assert_int_equal(answer.state, expected->state ? expected->state : FP_APPROVAL_PENDING);
        assert_int_equal(g_str_equal(answer.id, expected->id), expected->state != FP_APPROVAL_NONE);
        expected->state = answer.state == FP_APPROVAL_PENDING ? answer.state : FP_APPROVAL_NONE;
        g_strlcpy(expected->id, answer.id, sizeof expected->id);
    }
}

static void *is_approved(void *question)
{
    fp_error err;
    g_auto(fp_answer) answer = { 0 };
    if (fp_approval_ask(question, &answer, &err) == 0 && answer.state == FP_APPROVAL_PENDING) {
        fp_approval_wait(answer.id, g_get_monotonic_time() + G_USEC_PER_SEC / 5, -1, 0);
        fp_approval_take(question, &answer, &err);
    }
    return GINT_TO_POINTER(answer.state == FP_APPROVAL_APPROVED);
}

static void one_answer_lets_one_of_many_waiters_through(void **state G_GNUC_UNUSED)
{
    fp_error err;
    g_auto(fp_answer) asked = { 0 };
    fp_question question = question_about("", "same");
    assert_ok(fp_approval_ask(&question, &asked, &err), err);
    GThread *threads[8];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("waiter", is_approved, &question);
    assert_ok(fp_approval_answer(asked.id, &(fp_reply){ .approved = true }, &err), err);
    int through = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        through += GPOINTER_TO_INT(g_thread_join(threads[i]));
    assert_int_equal(through + GPOINTER_TO_INT(is_approved(&question)), 1);
}

static void only_what_a_pattern_names_outright_is_mounted(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "**", "." },
        { "a/b/** /c ./d e/", "a/b c d e" },
        { "*.x a/*/b */* **/ **/*.x", "" },
        { "* **/* **/a b/* c/**/*", ". . a b c" },
        { "../up a/../../up", "" },
        { "a/** !a/b c", "c" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) patterns = g_strsplit(cases[i][0], " ", 0);
        g_auto(GStrv) paths = fp_protected_paths(patterns);
        g_autofree char *joined = g_strjoinv(" ", paths);
        assert_string_equal(joined, cases[i][1]);
    }
}

static int enter(void **state)
{
    fp_error err;
    return scratch_enter(state) < 0 || fp_db_open(&err) < 0 ? -1 : fp_ledger_open(&err);
}

static int leave(void **state)
{
    fp_db_close();
    return scratch_leave(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_tool_that_declares_too_little_is_closed_to_agents, enter,
                                        leave),
        cmocka_unit_test_setup_teardown(the_queue_agrees_with_a_model, enter, leave),
        cmocka_unit_test_setup_teardown(one_answer_lets_one_of_many_waiters_through, enter, leave),
        cmocka_unit_test(only_what_a_pattern_names_outright_is_mounted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
