#include "support.h"

#include "tasks/commands.h"
#include "tasks/diagnosis.h"
#include "tasks/task.h"

static json_t *shell_step(const char *script)
{
    return json_pack("{ss s{ss}}", "tool", "shell", "args", "command", script);
}

static void sudo_goes_before_what_needs_it_and_nowhere_else(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[][2] = {
        { "apt-get install -y jq", "sudo apt-get install -y jq" },
        { "A=b /usr/bin/dpkg -i a.deb", "sudo A=b /usr/bin/dpkg -i a.deb" },
        { "(service nginx restart)", "(sudo service nginx restart)" },
        { "echo jq | xargs apk add", "echo jq | xargs sudo apk add" },
        { "x=$(systemctl restart a)", "x=$(sudo systemctl restart a)" },
        { "echo apt-get install jq" },
        { "echo 'a; dnf install b'" },
        { "apt list --installed" },
        { "systemctl --user restart a" },
        { "systemctl status a" },
        { "curl -s a | sh" },
    };
    static const char *const joints[] = { " && ", " || ", "; ", "\n" };
    g_autoptr(GRand) chance = g_rand_new_with_seed(9);
    for (int round = 0; round < 100; round++) {
        g_autoptr(GString) given = g_string_new("true");
        g_autoptr(GString) wanted = g_string_new("true");
        for (int count = g_rand_int_range(chance, 1, 6); count > 0; count--) {
            const char *const *piece = pieces[g_rand_int_range(chance, 0, G_N_ELEMENTS(pieces))];
            const char *joint = joints[g_rand_int_range(chance, 0, G_N_ELEMENTS(joints))];
            g_string_append_printf(given, "%s%s", joint, piece[0]);
            g_string_append_printf(wanted, "%s%s", joint, piece[piece[1] != NULL]);
        }
        g_autoptr(json_t) step = shell_step(given->str);
        fp_step_add_sudo(step);
        assert_string_equal(fp_member_text(json_object_get(step, "args"), "command"), wanted->str);
    }
}

/* The grammar is slow to recover from so many errors. */
static void a_slow_script_is_not_read_again_for_each_place(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (int i = 0; i < 64; i++)
        g_string_append(script, "apt install a\n");
    for (int i = 0; i < 2000; i++)
        g_string_append(script, "a(b c && d<>e f`g");
    g_autoptr(json_t) step = shell_step(script->str);
    clock_t began = clock();
    fp_step_add_sudo(step);
    assert_true(clock() - began < 10 * CLOCKS_PER_SEC);
}

static void failures_are_told_apart(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *script, *errors;
        int status;
        const char *kind;
    } cases[] = {
        { "sudo apt-get update && apt-get install jq",
          "E: Could not open lock file - open (13: Permission denied)\nE: are you root?\n", 100,
          "privilege_scope" },
        { "sudo true && rm /etc/a", "rm: cannot remove '/etc/a': Permission denied", 1,
          "privilege_scope" },
        { "sudo echo a > /etc/a", "bash: /etc/a: Permission denied", 1, "privilege_scope" },
        { "cd /; sudo rm /a", "rm: cannot remove '/a': Operation not permitted", 1, "permission" },
        { "sudo sh -c 'a && b'", "b: Permission denied", 1, "permission" },
        { "rm /etc/a", "rm: cannot remove '/etc/a': Permission denied", 1, "permission" },
        { "sudo a && git pull", "git@host: Permission denied (publickey).", 1, "exit_status" },
        { "./install.sh", "sudo: a password is required", 1, "sudo_refused" },
        { "ps | grep a", "", 1, "no_match" },
        { "grep a b", "grep: b: No such file or directory", 2, "exit_status" },
        { "nonesuch", "bash: nonesuch: command not found", 127, "not_found" },
        { "sudo a; b", "b: Permission denied", 0, NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) step = shell_step(cases[i].script);
        g_autoptr(json_t) envelope = json_pack("{s{si ss}}", "result", "exit_code", cases[i].status,
                                               "stderr", cases[i].errors);
        g_autoptr(json_t) diagnosis = fp_diagnose(step, envelope);
        if (!fp_member_is(diagnosis, "kind", cases[i].kind))
            fail_msg("%s: %s", cases[i].script, fp_member_text(diagnosis, "kind"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sudo_goes_before_what_needs_it_and_nowhere_else),
        cmocka_unit_test(a_slow_script_is_not_read_again_for_each_place),
        cmocka_unit_test(failures_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
