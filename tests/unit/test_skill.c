#include "policy/grant.h"
#include "skills/skill.h"
#include "support.h"

#define FRONT(lines) "---\nname: a\n" lines "\n---\nBody.\n"

static const char plain[] =
    "# Web Scout\n\nFinds things.\n\n"
    "## System Prompt\nBe brief.\n\n### Tools\n- Bash\n\n```\n## Tools\n- Write\n```\n\n"
    "## Tools\n- web_search: look it up\n  - not a tool\n- **read_file:** read\n"
    "- `Bash(git log:*)`: history\n- Bash(ls *, a: *) - lists\n\n"
    "## Requirements\n- Python 3.11\n- Packages:\n  - `ray[data]`\n  - a==1.*\n";

static fp_skill *parse(const char *text)
{
    fp_error err;
    fp_skill *skill = fp_skill_parse(text, strlen(text), NULL, &err);
    assert_ok(skill ? 0 : -1, err);
    return skill;
}

static void assert_list(char **list, const char *expected)
{
    assert_non_null(list);
    g_autofree char *joined = g_strjoinv("|", list);
    assert_string_equal(joined, expected);
}

static void plain_markdown(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_skill) skill = parse(plain);
    assert_string_equal(skill->name, "Web Scout");
    assert_string_equal(skill->description, "Finds things.");
    assert_string_equal(skill->prompt,
                        "Be brief.\n\n### Tools\n- Bash\n\n```\n## Tools\n- Write\n```");
    assert_list(skill->tools, "web_search|read_file|Bash(git log:*)|Bash(ls *, a: *)");
    assert_list(skill->requirements, "Python 3.11|ray[data]|a==1.*");

    g_autoptr(fp_skill) other =
        parse("# A\nFirst.\n## DESCRIPTION:\nSecond.\n\n---\n## instructions\nGo.\n"
              "## Environment\n* Node 20\n* None\n");
    assert_string_equal(other->description, "Second.");
    assert_string_equal(other->prompt, "Go.");
    assert_null(other->tools);
    assert_list(other->requirements, "Node 20");
}

static void with_front_matter_only_it_declares_tools(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_skill) skill =
        parse("---\nname: a\ncompatible_tools: [b]\nmetadata: {tools: [c]}\n---\n"
              "## Tools\n- Bash\n\n---\n## Requirements\n- rich\n");
    assert_null(skill->tools);
    assert_null(skill->description);
    assert_string_equal(skill->prompt, "## Tools\n- Bash\n\n---\n## Requirements\n- rich");
    assert_list(skill->requirements, "rich");
    g_autoptr(fp_skill) listed = parse(FRONT("dependencies: [torch>=2,<3, \"a[b,c]\"]\ntools: []"));
    assert_list(listed->requirements, "torch>=2,<3|a[b,c]");
    assert_list(listed->tools, "");
}

static void every_way_to_list_tools(G_GNUC_UNUSED void **state)
{
    static const char *const files[] = {
        FRONT("allowed-tools: Read Bash(git log:*)"),
        FRONT("allowed-tools: Read, Bash(git log:*)"),
        FRONT("allowed-tools: [Read, Bash(git log:*)]"),
        FRONT("allowed-tools:\n  - Read\n  - Bash(git log:*)"),
        FRONT("tools:\n- 'Read'\n- \"Bash(git log:*)\" # history"),
        FRONT("Allowed_Tools:\n\t* Read\n\t* Bash(git log:*)"),
        FRONT("tools:\u00a0Read\u00a0Bash(git\u00a0log:*)"),
        "# A\n##Tools\n1. Read\n2. Bash(git log:*)",
        "# A\n##\u00a0TOOLS\n* Read:\u00a0a\n* Bash(git log:*)",
        FRONT("tools:Read, Bash(git log:*)"),
        FRONT("description: a: b\ntools:\n  - Read # it\n  - Bash(git log:*)"),
        FRONT("description: a: b\n<example>\nuser: c\ntools: [Read,\n  Bash(git log:*)]"),
        "\n--- \nname: a\ntools: Read, Bash(git log:*)\n----------\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(fp_skill) skill = parse(files[i]);
        assert_list(skill->tools, "Read|Bash(git log:*)");
    }
}

static void descriptions_as_people_write_them(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        { FRONT("description: Use for: logs"), "Use for: logs" },
        { FRONT("description: See: PR #12\\n\n  and more"), "See: PR #12\\n and more" },
        { FRONT("description: \"Fast\" search"), "\"Fast\" search" },
        { FRONT("description: 'it''s'"), "it's" },
        { FRONT("description: >\n  one\n  two"), "one two" },
        { FRONT("Description: b\ndescription: c"), "c" },
        { "\xef\xbb\xbf---\r\nname: a\r\ndescription: b\r\n---\r\n", "b" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(fp_skill) skill = parse(cases[i][0]);
        assert_string_equal(skill->name, "a");
        assert_string_equal(skill->description, cases[i][1]);
    }
}

static void a_broken_file_gets_its_line_and_cause(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "", "line 1: the file is empty" },
        { "Only prose.", "line 1: the skill has no name" },
        { "---\nname: a\n", "line 1: the front matter is never closed" },
        { "name: a\ntools: Read\n---\n# A", "line 1: this looks like front matter" },
        { "# A\n---\ntools: Read\n---\n", "line 3: this looks like front matter" },
        { FRONT("tools: [Read, Grep"), "line 3: the [ in tools is never closed" },
        { FRONT("description: \"a"), "line 3: the \" in description is never closed" },
        { FRONT("description: b\ntools Read"), "line 4: this is not `key: value`" },
        { FRONT("description: b: c\ntools Read"), "line 4: this is not `key: value`" },
        { FRONT("description: b\n  tools: Read"), "line 4: a key is indented" },
        { FRONT("tools: Read\ntools: Bash"), "line 4: tools is given twice" },
        { FRONT("tools:\n  write: false"), "line 4: tools must be a list" },
        { FRONT("\033[1mtools: Read"), "line 3: it holds a control character" },
        { FRONT("description: caf\xe9"), "line 3: this is not UTF-8" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fp_error err = { 0 };
        g_autoptr(fp_skill) skill = fp_skill_parse(cases[i][0], strlen(cases[i][0]), NULL, &err);
        if (skill || !g_str_has_prefix(err.message, cases[i][1]))
            fail_msg("case %zu: %s", i, skill ? "it loaded" : err.message);
    }
}

static void install_lines_are_found_once(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_skill) skill =
        parse("# A\nRun `pip install rich`, never pip install this.\n```sh\n"
              "$ uv pip install a \\\n    b  # both\nnpm i c\npip install rich\n```\n");
    assert_list(skill->install_lines, "pip install rich|uv pip install a b|npm i c");
    assert_list(skill->requirements, "");
}

static void how_it_was_saved_makes_no_difference(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_skill) clean = parse(plain);
    g_autoptr(json_t) expected = fp_skill_describe(clean);
    for (int form = 0; form < 12; form++) {
        fp_error err;
        g_autoptr(GString) text = g_string_new(plain);
        g_string_replace(text, "\n", (const char *[]){ "\n", "\r\n", "\r" }[form % 3], 0);
        g_string_prepend(text, form / 3 ? "\xef\xbb\xbf" : "");
        gsize size;
        g_autofree char *saved = g_convert(
            text->str, -1, (const char *[]){ "UTF-8", "UTF-8", "UTF-16LE", "UTF-16BE" }[form / 3],
            "UTF-8", NULL, &size, NULL);
        g_autoptr(fp_skill) skill = fp_skill_parse(saved, size, NULL, &err);
        assert_ok(skill ? 0 : -1, err);
        g_autoptr(json_t) fields = fp_skill_describe(skill);
        assert_true(json_equal(fields, expected));
    }
}

/* Damage beside the line that lists the tools either stops the file or leaves that list in force.
 */
static void damage_never_widens_front_matter(G_GNUC_UNUSED void **state)
{
    static const char *const pieces[] = { ":",  ": ",  "[", "]",  "{", "#",  "\t", "  ",    "- ",
                                          "*a", "&a ", "|", "\"", "'", "\n", "b",  "\u00e9" };
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    int loaded = 0;
    for (int i = 0; i < 3000; i++) {
        fp_error err;
        g_autoptr(GString) text = g_string_new("---\nname: a\ndescription: ");
        for (int count = g_rand_int_range(random, 1, 6); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_string_append(text, "\ntools: Read\n---\n");
        g_autoptr(fp_skill) skill = fp_skill_parse(text->str, text->len, NULL, &err);
        if (skill)
            assert_list(skill->tools, "Read");
        else
            assert_true(g_str_has_prefix(err.message, "line "));
        loaded += skill != NULL;
    }
    assert_in_range(loaded, 1000, 2999);
}

static void any_markdown_loads_or_is_refused(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int i = 0; i < 3000; i++) {
        fp_error err;
        g_autofree char *text = g_strdup(plain);
        for (int count = 0; count < 8; count++)
            text[g_rand_int_range(random, 0, sizeof plain - 1)] =
                "\n\t #-*`>=:["[g_rand_int_range(random, 0, 11)];
        g_autoptr(fp_skill) skill = fp_skill_parse(text, strlen(text), "fallback", &err);
        g_autoptr(json_t) fields = skill ? fp_skill_describe(skill) : NULL;
        assert_true(fields || g_str_has_prefix(err.message, "line "));
    }
}

static void what_an_entry_gives(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *entry, *tool;
        bool gives;
    } cases[] = {
        { "Read", "read_file", true },
        { "read_file", "read_file", true },
        { "Read", "write_file", false },
        { "mcp__forkpen__run", "run", true },
        { "mcp__other__run", "run", false },
        { "*", "run", true },
        { "Bash(*)", "run_code", true },
        { "Bash(ls *)", "run_code", false },
        { "Bash(ls *)", "shell", true },
        { "Bash(ls", "shell", false },
        { "Bash()", "shell", false },
        { "Bash ls", "shell", false },
        { "WebSearch(a)", "web_search", false },
        { "WebFetch(a)", "http_request", false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (fp_grant_entry_gives(cases[i].entry, cases[i].tool) != cases[i].gives)
            fail_msg("%s and %s", cases[i].entry, cases[i].tool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_markdown),
        cmocka_unit_test(with_front_matter_only_it_declares_tools),
        cmocka_unit_test(every_way_to_list_tools),
        cmocka_unit_test(descriptions_as_people_write_them),
        cmocka_unit_test(a_broken_file_gets_its_line_and_cause),
        cmocka_unit_test(install_lines_are_found_once),
        cmocka_unit_test(how_it_was_saved_makes_no_difference),
        cmocka_unit_test(damage_never_widens_front_matter),
        cmocka_unit_test(any_markdown_loads_or_is_refused),
        cmocka_unit_test(what_an_entry_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
