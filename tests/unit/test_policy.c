#include "support.h"

#include "policy/policy.h"

static const char example[] =
    "preset: default            # a comment\n"
    "commands:\n"
    "  unmatched: review\n"
    "  allow: &safe [\"git status\", \"npm run *\"]\n"
    "  ask_every_time:\n"
    "    - rm -rf *\n"
    "tools: {deny: [lua_eval, weights], ask: [sandbox_fork]}\n"
    "paths: {hide: [\"*.pem\"], read_only: [\"migrations/**\"]}\n"
    "network: {allow: [\"example.org\", \"*.example.com:443\"], unlisted: ask}\n"
    "limits: {memory: 2GiB, pids: 512, timeout: 2m, write_bytes: 10MiB, cpus: 1.5}\n"
    "approvals: {always: 7d}\n";

static void assert_describes(const fp_policy *policy, const char *expected)
{
    assert_non_null(policy);
    g_autoptr(json_t) description = fp_policy_description(policy);
    json_object_del(description, "sha256");
    g_autofree char *text = g_strdelimit(fp_json_text(description, JSON_COMPACT), "\"", '\'');
    if (!strstr(text, expected))
        fail_msg("%s\nlacks\n%s", text, expected);
}

static void assert_is_example(const fp_policy *policy)
{
    assert_describes(
        policy,
        "{'preset':'default','commands':{'unmatched':'review','allow':['git status','npm run *'],"
        "'ask_every_time':['rm -rf "
        "*']},'tools':{'ask':['sandbox_fork'],'deny':['lua_eval','weights']},"
        "'paths':{'hide':['*.pem'],'read_only':['migrations/**']},"
        "'network':{'allow':['example.org','*.example.com:443'],'unlisted':'ask'},"
        "'limits':{'timeout':120.0,'cpus':1.5,'memory':2147483648,'pids':512,'write_bytes':"
        "10485760},"
        "'approvals':{'pending':3600.0,'always':604800.0}}");
    assert_int_equal(g_array_index(policy->network.allow, fp_policy_entry, 1).line, 9);
}

static void every_section_is_read(void **state G_GNUC_UNUSED)
{
    fp_error err;
    fp_autopolicy policy = fp_policy_parse(example, &err);
    assert_is_example(policy);
    assert_int_equal(policy->limits.memory, INT64_C(2) << 30);
    assert_int_equal(fp_policy_tool_verdict(policy, "lora_compact"), FP_VERDICT_DENY);
    assert_int_equal(fp_policy_tool_verdict(policy, "sandbox_fork"), FP_VERDICT_ASK);
    assert_int_equal(fp_policy_tool_verdict(policy, "run"), FP_VERDICT_ALLOW);
}

static void a_policy_outlives_the_cache(void **state G_GNUC_UNUSED)
{
    fp_error err;
    fp_autopolicy first = fp_policy_parse(example, &err);
    fp_autopolicy second = fp_policy_parse(example, &err);
    assert_ptr_equal(first, second);
    for (int pids = 1; pids < 50; pids++) {
        g_autofree char *text = g_strdup_printf("limits: {pids: %d}", pids);
        fp_autopolicy other = fp_policy_parse(text, &err);
        assert_int_equal(other->limits.pids, pids);
    }
    fp_autopolicy third = fp_policy_parse(example, &err);
    assert_ptr_not_equal(first, third);
    assert_string_equal(first->hash, third->hash);
    assert_is_example(first);
}

static void a_slip_is_refused_with_its_line(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "preset: strict\ncomands: {}", "line 2: unknown key 'comands'*did you mean 'commands'?" },
        { "commands:\n  Deny: [a]", "line 2: *did you mean 'deny'?" },
        { "commands: {}\ndeny: [a]", "line 2: *indent it under*'commands'" },
        { "commands:\n  tools: {}", "line 2: *top level*" },
        { "limits: {ram_size: 1g}", "line 1: *the keys there are*memory*" },
        { "commands:\n  deny: [a]\n  \"deny\": []", "line 3: duplicate key 'deny'*line 2" },
        { "commands:\n  deny: a *", "line 2: commands.deny must be a list*" },
        { "commands:\n  deny:\n", "line 2: commands.deny must be a list*" },
        { "commands:\n", "line 1: commands must hold keys*" },
        { "preset:", "line 1: preset needs a single value*" },
        { "preset: strikt", "line 1: *not one of default, strict, readonly" },
        { "commands:\n  deny:\n  -\n  - a", "line 3: *not text*" },
        { "commands:\n  deny:\n  - a: b", "line 3: *not text*" },
        { "commands:\n  deny:\n  - a *\n    - b *", "line 3: a value runs on*" },
        { "commands:\n  deny: [a\n    b]", "line 2: a value runs on*" },
        { "commands:\n  deny:\n  - ! a", "line 3: *tag*" },
        { "commands: {deny: [\u201ca *\u201d]}", "line 1: *typographic*" },
        { "commands: {deny: [\"a\\0b\"]}", "line 1: *invisible*" },
        { "commands: {deny: [\"a\u200b\"]}", "line 1: *invisible*" },
        { "commands:\n\tdeny: [a]", "line 2: *spaces, not tabs" },
        { "preset: default\n# caf\xe9\n", "line 2: *UTF-8*" },
        { "preset: default\n---\npreset: strict", "line 2: a second document*" },
        { "# nothing\n", "line 1: there are no settings*" },
        { "- a", "line 1: the policy must hold keys*" },
        { "tools: &t {}\ncommands: {<<: *t}", "line 2: unknown key '<<'*" },
        { "commands: &c {deny: *c}", "line 1: commands.deny must be a list*" },
        { "a: [[[[[[[[[[]]]]]]]]]]", "line 1: *nested too deeply*" },
        { "commands: {deny: ['Bsh(a *)']}", "line 1: *did you mean 'Bash'?" },
        { "commands: {deny: ['Bash(a *']}", "line 1: *closing parenthesis*" },
        { "commands: {deny: ['Bash()']}", "line 1: *is empty*" },
        { "commands: {deny: ['a \"b']}", "line 1: *quote left open" },
        { "commands: {deny: ['mcp__*']}", "line 1: *covers many tools*" },
        { "tools: {deny: [lua_evl]}", "line 1: *did you mean 'lua_eval'?" },
        { "programs: []", "line 1: programs is empty*" },
        { "programs: [./a]", "line 1: *absolute path" },
        { "paths: {hide: [~/.ssh]}", "line 1: *would match nothing*" },
        { "paths: {hide: [/]}", "line 1: *would match nothing*" },
        { "paths: {read_only: [a/.]}", "line 1: *would match nothing*" },
        { "paths: {hide: ['*.{pem,key}']}", "line 1: *give each pattern by itself*" },
        { "paths: {read_only: ['a, b']}", "line 1: *give each pattern by itself*" },
        { "paths: {hide: [$HOME/p/a]}", "line 1: *variable*" },
        { "commands: {deny: ['Read(\".env\")']}", "line 1: *leave out the quotes*" },
        { "commands: {ask: ['Edit(~/a), Edit(b)']}", "line 1: *give each pattern by itself*" },
        { "commands: {deny: ['Read(~)']}", "line 1: *would match nothing*" },
        { "tools: {deny: ['custom:*']}", "line 1: *`custom` covers*" },
        { "network: {deny: [all]}", "line 1: *`public` means*" },
        { "paths: {allow: [data]}", "line 1: *absolute path*" },
        { "network:\n  deny:\n  - a b", "line 3: network.deny: *" },
        { "limits: {memory: lots}", "line 1: limits.memory: *not a size*" },
        { "limits: {timeout: 0}", "line 1: *above 0" },
        { "limits: {pids: 1.5}", "line 1: *whole number*" },
        { "limits: {cpus: nan}", "line 1: *not a number*" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fp_error err = { 0 };
        if (fp_policy_parse(cases[i][0], &err) || !g_pattern_match_simple(cases[i][1], err.message))
            fail_msg("%s\ngave '%s', not '%s'", cases[i][0], err.message, cases[i][1]);
    }
}

static void aliases_work_up_to_a_limit(void **state G_GNUC_UNUSED)
{
    fp_error err;
    g_autoptr(GString) text = g_string_new("programs:\n- &a ls\n- *a\n");
    fp_autopolicy policy = fp_policy_parse(text->str, &err);
    assert_describes(policy, "'programs':['ls','ls']");
    for (int i = 0; i < 64; i++)
        g_string_append(text, "- *a\n");
    assert_null(fp_policy_parse(text->str, &err));
    assert_non_null(strstr(err.message, "more than 64"));
}

static void files_load_as_editors_save_them(void **state G_GNUC_UNUSED)
{
    assert_true(g_file_set_contents("plain", example, -1, NULL));
    sh("sed 's/$/\\r/' plain >crlf && { printf '\\357\\273\\277'; cat crlf; } >bom && "
       "iconv -t UTF-16 crlf >wide && { cat plain; printf '\\0x'; } >nul && : >empty && "
       "mkfifo fifo && truncate -s 2M large");
    fp_error err;
    for (char **name = (char *[]){ "plain", "crlf", "bom", "wide", NULL }; *name; name++) {
        fp_autopolicy policy = fp_policy_load(*name, &err);
        assert_is_example(policy);
    }
    for (char **name = (char *[]){ "nul", "empty", "fifo", "large", "absent", ".", NULL }; *name;
         name++) {
        assert_null(fp_policy_load(*name, &err));
        assert_non_null(strstr(err.message, *name));
    }
}

static void claude_code_rules_reach_the_other_sections(void **state G_GNUC_UNUSED)
{
    fp_error err;
    fp_autopolicy policy = fp_policy_parse(
        "commands:\n"
        "  allow: ['WebFetch(domain:example.org)', 'Bash(a && b)']\n"
        "  deny: ['Read(./.env)', 'Edit(/db/**)', WebSearch, mcp__forkpen__lua_eval, 'Agent(x)']\n",
        &err);
    assert_describes(policy, "'tools':{'deny':['web_search','lua_eval']},"
                             "'paths':{'hide':['.env'],'read_only':['/db/**']},"
                             "'network':{'allow':['example.org']");
    assert_describes(policy, "'skipped':['line 2: \\'Bash(a && b)\\' spans");
    assert_describes(policy, "'line 3: \\'Agent(x)\\' names no tool");
}

static void a_whole_tool_of_claude_code_is_denied_asked_or_refused(void **state G_GNUC_UNUSED)
{
    fp_error err;
    fp_autopolicy policy =
        fp_policy_parse("commands: {deny: [Read, Edit, mcp__other], ask: ['WebFetch(domain:*)'],"
                        " allow: [WebSearch, 'Bash(run_in_background:true)']}",
                        &err);
    assert_describes(policy, "'deny':['reads','writes']");
    assert_describes(policy, "'ask':['http_request']");
    assert_describes(policy, "mcp__other\\' names no tool");
    assert_describes(policy, "WebSearch\\' allows a tool");
    assert_describes(policy, "true)\\' tests a parameter");
    /* Skipping any of these would let through what it was written to stop. */
    static const char *const refused[][2] = {
        { "commands: {ask_every_time: [WebSearch]}", "whole tool" },
        { "commands: {deny: ['WebFetch(example.org)']}", "domain:example.org" },
        { "commands: {ask: ['WebFetch(domain:example.org)']}", "network.unlisted" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        assert_null(fp_policy_parse(refused[i][0], &err));
        assert_non_null(strstr(err.message, refused[i][1]));
    }
}

static void a_program_is_listed_by_where_it_is(void **state G_GNUC_UNUSED)
{
    fp_error err;
    fp_autopolicy policy = fp_policy_parse("programs: [git, /opt/tools/*]", &err);
    assert_true(fp_policy_allows_program(policy, "/usr/bin/git"));
    assert_true(fp_policy_allows_program(policy, "/opt/tools/x"));
    assert_false(fp_policy_allows_program(policy, "/tmp/git"));
    assert_false(fp_policy_allows_program(policy, "/opt/tools/../../tmp/x"));
    assert_false(fp_policy_allows_program(policy, "git"));
    assert_true(fp_policy_allows_program(fp_policy_default(), "/tmp/git"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_section_is_read),
        cmocka_unit_test(a_policy_outlives_the_cache),
        cmocka_unit_test(a_slip_is_refused_with_its_line),
        cmocka_unit_test(aliases_work_up_to_a_limit),
        scratch_test(files_load_as_editors_save_them),
        cmocka_unit_test(claude_code_rules_reach_the_other_sections),
        cmocka_unit_test(a_whole_tool_of_claude_code_is_denied_asked_or_refused),
        cmocka_unit_test(a_program_is_listed_by_where_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
