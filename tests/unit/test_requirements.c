#include "support.h"

#include <string.h>

#include "environments/indexes.h"
#include "environments/prose.h"

static char *summary(const fp_requirements *requirements)
{
    g_autofree char *python = fp_requirements_txt(requirements);
    g_autofree char *npm = fp_json_text(requirements->npm, JSON_COMPACT);
    return g_strjoin("|", requirements->python_version->str, python,
                     requirements->node_version->str, npm[1] == '}' ? "" : npm, NULL);
}

static void items_are_read_as_people_write_them(G_GNUC_UNUSED void **state)
{
    /* NULL is refused, and "|||" is left out. */
    static const char *const cases[][2] = {
        { "Python 3.11", "==3.11|||" },
        { "python3.12", "==3.12|||" },
        { "Python 3.10+", ">=3.10|||" },
        { "Python 3.9 or later", ">=3.9|||" },
        { "Python >= 3.9, <3.13 (for typing)", ">=3.9,<3.13|||" },
        { "Python 3", "==3|||" },
        { "Python", ">=3|||" },
        { "Node.js 20", "||>=20|" },
        { "python-dateutil", "|python-dateutil||" },
        { "node2vec", "|node2vec||" },
        { "Python3", "==3|||" },
        { "nodeenv", "|nodeenv||" },
        { "python3-openid", "|python3-openid||" },
        { "ray[data,serve]>=2.41", "|ray[data,serve]>=2.41||" },
        { "tomli; python_version < '3.11'", "|tomli; python_version < '3.11'||" },
        { "requests: for HTTP", "|requests||" },
        { "requests - for HTTP", "|requests||" },
        { "Pillow>=10 (for images)", "|Pillow>=10||" },
        { "pip install a 'b>=1'", "|a\nb>=1||" },
        { "npm: left-pad@^1", "|||{\"left-pad\":\"^1\"}" },
        { "@scope/name", "|||{\"@scope/name\":\"*\"}" },
        { "git", "|||" },
        { "OPENAI_API_KEY", "|||" },
        { "Access: an API key", "|||" },
        { "An account at https://example.org", "|||" },
        { "-e .", NULL },
        { "./vendored", NULL },
        { "a --index-url http://example.org", NULL },
        { "a @ git+https://example.org/a", NULL },
        { "git+https://example.org/a", NULL },
        { "npm:a@github:user/repo", NULL },
        { "npm:user/repo", NULL },
        { "npm:a@b.tgz", NULL },
        { "npm:a@..", NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fp_error err;
        g_autoptr(fp_requirements) requirements = fp_requirements_new();
        int status = fp_require_listed(requirements, cases[i][0], &err);
        g_autofree char *got = status < 0 ? NULL : summary(requirements);
        if (g_strcmp0(got, cases[i][1]) != 0)
            fail_msg("%s gave %s", cases[i][0], got ? got : err.message);
    }
}

static void no_accepted_line_holds_an_option_a_url_or_a_path(G_GNUC_UNUSED void **state)
{
    static const char *const pieces[] = { "a",  "b-c",  " ", "\t",       "\n",     "\r", ";",
                                          "==", "1.0",  ",", "[",        "]",      "'",  "-e",
                                          "--", "@",    "/", ":",        "\\",     "#",  "${",
                                          ".",  ".whl", "(", "\xc2\xa0", "os_name" };
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    unsigned accepted = 0;
    for (int round = 0; round < 50000; round++) {
        fp_error err;
        g_autoptr(GString) line = g_string_new(round % 2 ? "a" : "a;");
        for (int count = g_rand_int_range(random, 0, 6); count > 0; count--)
            g_string_append(line, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autoptr(fp_requirements) requirements = fp_requirements_new();
        if (fp_require_python(requirements, line->str, &err) < 0)
            continue;
        g_autofree char *kept = fp_requirements_txt(requirements);
        accepted++;
        if (strpbrk(kept, "\n\r\t/:@\\#$\xc2") || strstr(kept, " -") ||
            (!strpbrk(kept, ";=") && g_str_has_suffix(kept, ".whl")))
            fail_msg("accepted %s", line->str);
    }
    assert_in_range(accepted, 1000, 40000);
}

static void a_lock_may_pin_only_releases_of_the_registry(G_GNUC_UNUSED void **state)
{
#define HASH "\"integrity\":\"sha512-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\""
    static const char *const locks[] = {
        "{\"node_modules/@s/a/node_modules/b\":{\"version\":\"1.0.0\"," HASH "}}",
        "{\"node_modules/a\":{\"version\":\"1.0.0\"}}",
        "{\"node_modules/a\":{\"version\":\"1.0.0\",\"inBundle\":true}}",
        "{\"node_modules/a\":{\"version\":\"file:a\"," HASH "}}",
        "{\"node_modules/a\":{\"version\":\"1.0.0\",\"resolved\":\"http://example.org\"," HASH "}}",
        "{\"node_modules/../a\":{\"version\":\"1.0.0\"," HASH "}}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(locks); i++) {
        fp_error err;
        g_autoptr(json_t) packages = json_loads(locks[i], 0, NULL);
        g_autoptr(fp_requirements) requirements = fp_requirements_new();
        assert_int_equal(fp_require_npm_lock(requirements, packages, &err), i == 0 ? 0 : -1);
    }
}

static void an_index_opens_its_own_port_and_no_other(G_GNUC_UNUSED void **state)
{
    fp_error err;
    g_autoptr(json_t) settings = json_pack("{ss}", "python_index", "https://Example.org/simple");
    char *variables[] = { "PIP_INDEX_URL=http://example.com", "npm_config_registry=http://[::1]:81",
                          NULL };
    g_auto(fp_index) stored = { 0 }, named = { 0 }, usual = { 0 };
    assert_ok(fp_index_find(settings, FP_PYTHON, variables, &stored, &err), err);
    assert_ok(fp_index_find(settings, FP_NPM, variables, &named, &err), err);
    assert_ok(fp_index_find(settings, FP_NPM, NULL, &usual, &err), err);
    assert_true(
        g_strv_equal((const char **)stored.rules, (const char *[]){ "example.org:443", NULL }));
    assert_true(g_strv_equal((const char **)named.rules, (const char *[]){ "[::1]:81", NULL }));
    assert_true(!usual.url && g_strv_length(usual.rules) == 1 &&
                g_str_has_suffix(*usual.rules, ":443"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_read_as_people_write_them),
        cmocka_unit_test(no_accepted_line_holds_an_option_a_url_or_a_path),
        cmocka_unit_test(a_lock_may_pin_only_releases_of_the_registry),
        cmocka_unit_test(an_index_opens_its_own_port_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
