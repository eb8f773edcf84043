/* Verdicts on scripts and files. Nothing here is run. */
#include "support.h"

#include "policy/judge.h"

typedef struct {
    const char *verdict, *script;
} expectation;

static const fp_policy *parse(const char *text)
{
    fp_error err;
    const fp_policy *policy = fp_policy_parse(text, &err);
    assert_ok(policy ? 0 : -1, err);
    return policy;
}

static bool is_stored(const char *rule, void *stored)
{
    return stored && g_strv_contains(stored, rule);
}

static fp_judge judge_for(const fp_policy *policy, bool isolates, GStrv stored)
{
    return (fp_judge){ policy, isolates, "/p", NULL, "/home/u", is_stored, stored };
}

static void expect_of(const char *text, bool isolates, GStrv stored, const expectation *cases)
{
    fp_autopolicy policy = parse(text);
    fp_judge judge = judge_for(policy, isolates, stored);
    int wrong = 0;
    for (; cases->script; cases++) {
        g_auto(fp_judgement) judgement =
            fp_judge_script(&judge, cases->script, strlen(cases->script));
        g_autofree char *why = fp_judgement_summary(&judgement);
        if (!g_str_equal(fp_verdict_name(judgement.verdict), cases->verdict) && ++wrong)
            print_error("%s\n  is %s, not %s: %s\n", cases->script,
                        fp_verdict_name(judgement.verdict), cases->verdict, why);
    }
    assert_int_equal(wrong, 0);
}

#define CASES(...) ((const expectation[]){ __VA_ARGS__, { 0 } })
#define EXPECT(policy, ...) expect_of(policy, true, NULL, CASES(__VA_ARGS__))

static void expect_all(const char *policy, const char *verdict, const char *const *scripts,
                       size_t count)
{
    g_autofree expectation *cases = g_new0(expectation, count + 1);
    for (size_t i = 0; i < count; i++)
        cases[i] = (expectation){ verdict, scripts[i] };
    expect_of(policy, true, NULL, cases);
}

#define DENYING "commands: {deny: ['halt *', 'git push *']}"

static void a_denied_command_is_found_wherever_it_stands(void **state G_GNUC_UNUSED)
{
    static const char *const scripts[] = {
        "halt",
        "ls; halt -p",
        "ls |& halt",
        "ls\nhalt",
        "echo \"$(halt)\"",
        "echo `echo \\`halt\\``",
        "echo ${x:-`halt`}",
        "echo ${x:-<(halt)}",
        "echo ${x#$(halt)}",
        "diff <(halt) b",
        "ls >$(halt)",
        "f() { halt; }",
        "cat <<E\n`halt`\nE",
        "cat <<E\n  $(halt)\nE",
        "cat <<E | halt\nx\nE",
        "cat <<E\nE\\\n\nhalt\nE",
        "cat <<'E'\n E\n'\nE\nhalt",
        "h\\alt",
        "'ha'\"lt\"",
        "ha\\\nlt",
        "$'\\150alt'",
        "$'halt\\0x'",
        "/sbin/halt",
        "./bin/halt",
        "$dir/halt",
        "A=1 halt",
        ">out halt",
        ">&-halt",
        "git >out push",
        "git  \"push\"   origin",
        "git push $x",
        "[ a || halt ]",
        "[[ $(halt) ]]",
        "(( $(halt) ))",
        "((halt) )",
        "case $(halt) in a) ;; esac",
        "x=(a $(halt))",
        "ls\n\\halt",
        "env -i -u A B=1 halt",
        "sudo -Eu root halt",
        "sudo --user root -- halt",
        "ls | xargs -n1 halt",
        "find . -exec halt {} +",
        "timeout -k 1 5 halt",
        "nice -10 halt",
        "command halt",
        "exec -a x halt",
        "time -p halt",
        "time { halt; }",
        "coproc halt",
        "eval 'ls;' halt",
        "eval \"halt $x\"",
        "sh -c 'sh -c halt'",
        "bash -euo pipefail -c halt",
        "bash -c -- halt",
        "bash <<E\nhalt\nE",
        "sh <<<halt",
        "sudo -s <<<halt",
        "source /dev/stdin <<<halt",
        "trap halt EXIT",
        "alias l=halt",
        "su -c halt",
        "su root -c halt",
        "watch -n 1 'ls; halt'",
        "watch -x halt",
        "su <<<halt",
        "flock f -c halt",
        "flock -w 1 f halt",
        "busybox halt",
        "setsid nohup halt &",
        "halt; if",
    };
    expect_all(DENYING, "deny", scripts, G_N_ELEMENTS(scripts));
}

static void everyday_scripts_raise_no_doubt(void **state G_GNUC_UNUSED)
{
    static const char *const scripts[] = {
        "",
        "# halt",
        "echo halt",
        "echo 'a; halt' \"\\$(halt)\"",
        "halted",
        "git pushx",
        "git log $x",
        "command -v halt",
        "cat <<'E'\n$(halt) `halt`\nhalt\nE",
        "cat <<E\nhalt \\$(halt)\nE\n",
        "cat >f <<-E\n\tx\n\tE\nls",
        "for halt in halt; do :; done",
        "case halt in halt) ;; *) ls; esac",
        "git commit -m \"$(cat <<'E'\nDon't halt (yet :)\nE\n)\"",
        "cd src && make -j$(nproc) 2>&1 | tail -5",
        "find . -name '*.c' -exec grep -l x {} +",
        "ls | xargs -I{} cp {} /tmp",
        "bash -lc 'ls'",
        "bash build.sh \"$1\"",
        ". venv/bin/activate",
        "while read -r l; do echo \"${l%%.*}\"; done <f",
        "[ -f x ] && [[ $a =~ ^(b|c)$ ]] || exit 1",
        "echo $((i + 1)) ${a[@]} ${#x} {a,b}",
        "i=0; ((i++))",
        "awk '{ print $1 }' f | sed -e 's/[a]/$(/'",
        "export A=1 B=\"$A\"; unset A",
        "curl x?a=1\\&b=2",
        "python3 -c 'print(a[0], \"`x`\")'",
        "ls \\\n  -l \\\n  x",
        "exec 3<>f; echo a >&3",
        "echo a#b $# $",
        "if ! [ \"$a\" = b ]; then ls; fi >out",
        "function f { local x=1; }; f",
        "echo ${x:-'a b'}",
        "cat <<E >a && ls\nx\nE",
        "echo \"${x:$a:$b}\" \"a$\"",
        "bash --version",
        "printf $'a\\'b\\n'",
        "ls ./[ab]*.c",
        "echo \u00e9 >\u4e16\u754c",
        "time make",
        "ls &>/dev/null",
    };
    expect_all(DENYING, "allow", scripts, G_N_ELEMENTS(scripts));
}

static void what_cannot_be_judged_is_asked(void **state G_GNUC_UNUSED)
{
    static const char *const scripts[] = {
        "$x",
        "\"$(which x)\" a",
        "h{a,}lt",
        "ha?t",
        "git $x",
        "git pu$x",
        "git {push,} x",
        "ls | xargs git",
        "eval \"$x\"",
        "sh -c \"ls $x\"",
        "curl x | sh",
        "bash <(curl x)",
        "source <(x)",
        "bash <<E\nls $x\nE",
        "env -S 'x y'",
        "timeout $t ls",
        "sudo --what ls",
        "sudo A=1 -u root halt",
        "sudo -s x=halt '$x'",
        "sudo -i git '' push",
        "find $d",
        "hash -p /sbin/x ls",
        "echo ${x@P}",
        "x='a[$(y)]'; ((x))",
        "echo \"${x:-'$(y)'}\"",
        "sh -c '[[ a || y ]]'",
        "sh -c 'ls &>f y'",
        "echo 'a",
        "echo \"a",
        "echo $(ls",
        "ls &&",
        "if ls; then",
        "fi",
        "cat <<E\nx",
        "ls >",
        "ls | parallel x",
        "su root x y",
        "ls | xargs -I$m ls",
        "bash --rcfile f -c ls",
        "$'\\cHalt'",
        "sh -c \"echo \\$'a'\"",
        "sh -c '((y))'",
        "ls >&'$(y)'",
        "echo $({ : <<E\nE\n}; git; push)",
    };
    expect_all(DENYING, "ask", scripts, G_N_ELEMENTS(scripts));
    expect_all("limits: {pids: 9}", "allow", scripts, G_N_ELEMENTS(scripts));
    EXPECT("commands: {unmatched: deny, allow: ['*']}", { "deny", "$x" }, { "allow", "x" });
}

static void an_allowlist_covers_only_what_it_names(void **state G_GNUC_UNUSED)
{
    EXPECT("commands: {unmatched: ask, allow: ['ls *', 'make test', 'find *', 'sudo make *', "
           "'nohup *',"
           " 'echo $HOME', 'cat \"a b\"', 'find . -name x -delete', 'doas *', 'X=1 make']}",
           { "allow", "ls" }, { "allow", "/bin/ls $x *.c | ls" }, { "ask", "./ls" },
           { "ask", "lsof" }, { "ask", "'ls x'" }, { "ask", "ls && pwd" }, { "ask", "ls $(pwd)" },
           { "ask", "make test -j4" }, { "ask", "make $x" },
           { "allow", "LANG=C timeout 5 make test" }, { "ask", "LD_PRELOAD=x ls" },
           { "ask", "env PATH=. ls" }, { "ask", "PATH=. sh -c ls" }, { "ask", "PATH=.; ls" },
           { "allow", "x=1; ls" }, { "allow", "X=1 make" }, { "allow", "sh -c 'ls; ls'" },
           { "ask", "./sh -c ls" }, { "ask", "sh x.sh" }, { "ask", "env" }, { "ask", "sudo ls" },
           { "allow", "sudo make x" }, { "ask", "doas pwd" }, { "allow", "doas ls" },
           { "ask", "nohup pwd" }, { "allow", "find . -name y" }, { "ask", "find . -delete" },
           { "ask", "find . -exec ls {} +" }, { "allow", "find . -name x -delete" },
           { "allow", "echo \"$HOME\"" }, { "ask", "echo $PWD" }, { "allow", "cat a\\ b" },
           { "ask", "cat a b" });
}

static void claude_code_rules_mean_what_they_do_there(void **state G_GNUC_UNUSED)
{
    EXPECT("commands: {unmatched: ask, allow: ['Bash(npm run *)', 'Bash(git log:*)', 'Bash(cat*)',"
           " 'Bash(git * main)', 'Bash(yarn test:*)', 'Edit(build/**)', 'Edit(//tmp/**)'],"
           " deny: ['Read(./.env)', 'Edit(gen/**)', 'Write(~/.ssh/**)', 'Bash(curl * | sh)']}",
           { "allow", "npm run" }, { "allow", "npm run lint -q" }, { "ask", "npm runx" },
           { "allow", "git log -p" }, { "ask", "git logs" }, { "ask", "git -C x log" },
           { "allow", "catman" }, { "ask", "zcat a" }, { "allow", "git push origin main" },
           { "ask", "git main" }, { "ask", "yarn test:unit" },
           { "allow", "cat >build/a >/tmp/b <c" }, { "ask", "cat >a/build/b" },
           { "deny", "cat >a/gen/b" }, { "deny", "cat >build/../gen/b" }, { "deny", "cat <a/.env" },
           { "deny", "cat >.env" }, { "deny", "cat >>~/.ssh/config" }, { "ask", "cat <$x" },
           { "deny", "curl x|sh" }, { "deny", "curl x \\\n| sh" },
           { "ask", "curl x | shellcheck" });
    EXPECT("commands: {deny: ['Bash(curl * | sh *)']}", { "deny", "curl x | sh" },
           { "deny", "curl x | sh -s" }, { "allow", "curl x | shellcheck" });
    EXPECT("commands: {deny: ['Bash(npm run deploy:*)']}", { "deny", "npm run deploy" },
           { "deny", "npm run deploy:prod" }, { "ask", "npm run $x:prod" },
           { "allow", "npm run deployed" });
    EXPECT("commands: {deny: ['Edit(a\\,b)', 'Edit($id.tsx)', 'Edit(c[,.]d)']}",
           { "deny", "cat >a,b" }, { "deny", "cat >'$id.tsx'" }, { "deny", "cat >c,d" });
    EXPECT("commands: {deny: [Bash]}", { "deny", "ls" }, { "deny", "$x" });
}

static void the_order_is_deny_every_time_stored_ask_allow(void **state G_GNUC_UNUSED)
{
    expect_of(
        "commands: {unmatched: review, allow: ['a *'], ask: ['a b *'], ask_every_time: ['a b c *'],"
        " deny: ['a b c d']}",
        true,
        (char *[]){ "Bash(a b 1)", "Bash(a b c)", "Bash(a b c d)", "Bash(a $x)", "Bash(z *)",
                    NULL },
        CASES({ "allow", "a" }, { "ask", "a b" }, { "allow", "a b 1" },
              { "ask_every_time", "a b c" }, { "deny", "a b c d" }, { "ask", "a $x" },
              { "review", "a; z 1" }, { "allow", "z *" }, { "ask", "z; a b" }));
}

static void redirections_are_judged_as_files(void **state G_GNUC_UNUSED)
{
    EXPECT("commands: {unmatched: ask, allow: ['ls *']}", { "allow", "ls x 2>/dev/null" },
           { "allow", "ls 2>&1 >&2 <in 3>&- > >(ls)" }, { "ask", "ls x > out" },
           { "ask", "ls >&out" }, { "ask", "ls <>out" }, { "ask", "{ ls; } >>out" },
           { "ask", ">out" });
    EXPECT("paths: {read_only: ['db/**']}", { "deny", "ls >db/a" }, { "deny", "ls >/p/./db/a" },
           { "allow", "ls >a <db/a" });
    EXPECT("commands: {deny: ['Edit(/a)']}", { "deny", "ls >a" }, { "allow", "ls >b" },
           { "ask", "cd x; ls >../a" }, { "allow", "cd x; ls >/b" }, { "ask", "ls >$x" });
    EXPECT("preset: readonly", { "allow", "ls 2>/dev/null" }, { "deny", "ls >a" });
    EXPECT("preset: strict", { "ask", "ls" }, { "ask", ">a" });
}

static void always_stores_narrow_rules_that_then_hold(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *script, *rules;
    } cases[] = {
        { "LANG=\"C\" make all", "Bash(LANG=C make all)" },
        { "ls x > out", "Edit(out)" },
        { "cat <<'Z'\nit's (a:* note\nZ", "Bash(cat)" },
        { "rm '*' *; ls; rm '*' *", "Bash(rm '*' *)" },
        { "timeout 5 make -j$(nproc)", "Bash(nproc) Bash(make -j$(nproc))" },
        { "ls | xargs wc", "Bash(wc <input>)" },
        { "cat <<Z\n$(pwd)\nZ", "" },
        { "sh <<Z\npwd\nZ", "" },
        { "python3 - <<Z\nprint()\nZ", "" },
        { "echo \"$(cat <<Z\nnote\nZ\n)\"", "" },
        { "make; $x", "" },
        { "make; halt", "" },
    };
    fp_autopolicy policy =
        parse("commands: {unmatched: ask, allow: ['ls *'], ask_every_time: [halt]}");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fp_judge judge = judge_for(policy, true, NULL);
        g_auto(fp_judgement) first =
            fp_judge_script(&judge, cases[i].script, strlen(cases[i].script));
        g_auto(GStrv) stored = fp_json_strv(first.rules);
        g_autofree char *joined = g_strjoinv(" ", stored);
        assert_string_equal(joined, cases[i].rules);
        judge.data = stored;
        g_auto(fp_judgement) again =
            fp_judge_script(&judge, cases[i].script, strlen(cases[i].script));
        assert_int_not_equal(first.verdict, FP_VERDICT_ALLOW);
        assert_int_equal(again.verdict, *stored ? FP_VERDICT_ALLOW : first.verdict);
    }
}

static void without_isolation_there_are_defaults(void **state G_GNUC_UNUSED)
{
    const char *every_time = "ask_every_time";
    expect_of("", false, NULL, CASES({ "ask", "ls" }, { "ask", ">a" }, { "deny", "rm -rf /" }));
    expect_of(
        "commands: {unmatched: allow}", false, NULL,
        CASES({ "deny", "sudo /bin/rm -fr //" }, { "deny", "rm --recursive /*" },
              { "deny", "rm -R .." }, { "deny", "find / -delete" }, { "deny", "chmod -R 0 /" },
              { "deny", "dd if=a of=/dev/sda" }, { "deny", "mkfs.ext4 /dev/nvme0n1p1" },
              { "deny", "cat a >/dev/vda" }, { "deny", "cp a /dev/sda" },
              { "allow", "cp /dev/sda a" }, { every_time, "rm a -r" }, { every_time, "rm $x" },
              { every_time, "find . -delete" }, { every_time, "apt-get install x" },
              { every_time, "python3 -m pip install x" }, { every_time, "systemctl stop x" },
              { every_time, "reboot" }, { every_time, "pkill x" }, { every_time, "kill -9 -1" },
              { "allow", "kill -1 42" }, { "allow", "rm -f a -- -r" },
              { "allow", "dd if=/dev/sda of=/dev/null" }, { "allow", "npm test >log" },
              { "allow", "chmod -R u+w ." }, { "ask", "ls >/etc/x" }, { "ask", "$x" }));
}

static fp_verdict on_file(const char *text, bool isolates, const char *path, bool writes)
{
    fp_autopolicy policy = parse(text);
    fp_judge judge = judge_for(policy, isolates, NULL);
    g_auto(fp_judgement) judgement =
        fp_judge_file(&judge, writes ? "write_file" : "read_file", path, writes);
    return judgement.verdict;
}

static void file_tools_are_judged_by_path(void **state G_GNUC_UNUSED)
{
    const char *strict = "{preset: strict, commands: {allow: ['Edit(src/**)']}}";
    assert_int_equal(on_file(strict, true, "a", true), FP_VERDICT_ASK);
    assert_int_equal(on_file(strict, true, "a", false), FP_VERDICT_ALLOW);
    assert_int_equal(on_file(strict, true, "src/a", true), FP_VERDICT_ALLOW);
    assert_int_equal(on_file("tools: {deny: [reads]}", true, "a", false), FP_VERDICT_DENY);
    const char *paths = "paths: {allow: [/srv/data/], hide: ['*.pem'], read_only: [db]}";
    assert_int_equal(on_file(paths, true, "db/a", true), FP_VERDICT_DENY);
    assert_int_equal(on_file(paths, true, "/etc/a", false), FP_VERDICT_ALLOW);
    assert_int_equal(on_file(paths, false, "/etc/a", false), FP_VERDICT_DENY);
    assert_int_equal(on_file(paths, false, "/srv/data/a", false), FP_VERDICT_ALLOW);
    assert_int_equal(on_file(paths, false, "/srv/data/../a", false), FP_VERDICT_DENY);
    assert_int_equal(on_file(paths, false, "/srv/database", false), FP_VERDICT_DENY);
    assert_int_equal(on_file(paths, false, "a/b.pem", false), FP_VERDICT_DENY);
    assert_int_equal(on_file(paths, false, "a", true), FP_VERDICT_ASK);
}

static void an_argv_is_not_expanded(void **state G_GNUC_UNUSED)
{
    fp_autopolicy policy = parse(DENYING);
    fp_judge judge = judge_for(policy, true, NULL);
    g_auto(fp_judgement) plain = fp_judge_argv(&judge, (char *[]){ "git", "$(halt);", "*", NULL });
    g_auto(fp_judgement) wrapped =
        fp_judge_argv(&judge, (char *[]){ "sh", "-c", "ls $(halt)", NULL });
    assert_int_equal(plain.verdict, FP_VERDICT_ALLOW);
    assert_int_equal(wrapped.verdict, FP_VERDICT_DENY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_denied_command_is_found_wherever_it_stands),
        cmocka_unit_test(everyday_scripts_raise_no_doubt),
        cmocka_unit_test(what_cannot_be_judged_is_asked),
        cmocka_unit_test(an_allowlist_covers_only_what_it_names),
        cmocka_unit_test(claude_code_rules_mean_what_they_do_there),
        cmocka_unit_test(the_order_is_deny_every_time_stored_ask_allow),
        cmocka_unit_test(redirections_are_judged_as_files),
        cmocka_unit_test(always_stores_narrow_rules_that_then_hold),
        cmocka_unit_test(without_isolation_there_are_defaults),
        cmocka_unit_test(file_tools_are_judged_by_path),
        cmocka_unit_test(an_argv_is_not_expanded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
