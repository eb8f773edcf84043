#include "support.h"

#include <string.h>

#include "ledger/redact.h"

static char *redacted(const char *secret, const char *text)
{
    g_autoptr(fp_redactor) redactor = fp_redactor_new();
    g_autoptr(json_t) known = fp_json_bytes(secret);
    json_decref(fp_redact_whole(redactor, known));
    g_autoptr(json_t) given = fp_json_bytes(text);
    g_autoptr(json_t) safe = fp_redact(redactor, given);
    return g_strdup(json_string_value(safe));
}

static void credentials_are_found_by_shape(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "git clone https://me:p@ss@example.org/r",
          "git clone https://me:[redacted]@example.org/r" },
        { "https://0123abcd@example.org", "https://[redacted]@example.org" },
        { "https://ghp_"
          "aaaabbbbccccdddd:x@example.org",
          "https://[redacted]@example.org" },
        { "-H 'Authorization: Basic dTpw' x", "-H 'Authorization: [redacted]' x" },
        { "bearer abc.def rest", "bearer [redacted] rest" },
        { "key ghp_"
          "aaaabbbbccccdddd1111.",
          "key [redacted]" },
        { "AKIA"
          "AAAABBBBCCCCDDDD x",
          "[redacted] x" },
        { "DB_PASSWORD=hunter2 make", "DB_PASSWORD=[redacted] make" },
        { "export API_KEY='a b c'; x", "export API_KEY='[redacted]'; x" },
        { "{\"token\": \"a\\\"b\", \"n\": 1}", "{\"token\": \"[redacted]\", \"n\": 1}" },
        { "-d \"{\\\"secret\\\":\\\"xyz\\\"}\"", "-d \"{\\\"secret\\\":\\\"[redacted]\"}\"" },
        { "login --password hunter2 now", "login --password [redacted] now" },
        { "curl -u me:hunter2 x", "curl -u me:[redacted] x" },
        { "curl -ume:hunter2 x", "curl -ume:[redacted] x" },
        { "curl --user=me:hunter2 x", "curl --user=me:[redacted] x" },
        { "curl --proxy-user me:hunter2 x", "curl --proxy-user me:[redacted] x" },
        { "login --password \\\n    hunter2", "login --password \\\n    [redacted]" },
        { "postgres://me:hun/ter+2@db/a", "postgres://me:[redacted]@db/a" },
        { "curl me:hunter2@example.org/a", "curl me:[redacted]@example.org/a" },
        { "DSN=root:p@ss@tcp(db:3306)/app", "DSN=root:[redacted]@tcp(db:3306)/app" },
        { "app.conf:DB_PASSWORD=p@ss x", "app.conf:[redacted] x" },
        { "http://a/?code=0123456789abcdef&key=id&X-Amz-Signature=fedcba9876543210",
          "http://a/?code=[redacted]&key=id&X-Amz-Signature=[redacted]" },
        { "KEY=abc PASS='d e' make", "KEY=[redacted] PASS='[redacted]' make" },
        { "mysqldump -u me -phunter2 db", "mysqldump -u me -p[redacted] db" },
        { "curl https://hooks.slack.com/services/T0/B0/abc -d x",
          "curl https://hooks.slack.com/[redacted] -d x" },
        { "a --no-auth --password hunter2", "a --no-auth [redacted] [redacted]" },
        { "X-Auth: Bearer hunter2", "X-Auth: [redacted]" },
        { "'password' => 'hunter2'", "'password' => '[redacted]'" },
        { "token := \"hunter2\"", "token := \"[redacted]\"" },
        { "AccountKey=abcd== X-Auth: efgh", "AccountKey=[redacted] X-Auth: [redacted]" },
        { "/fusion/fp_0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef/run_code",
          "/fusion/[redacted]/run_code" },
        { "-----BEGIN RSA PRIVATE"
          " KEY-----\nMII\n-----END RSA",
          "-----BEGIN[redacted]-----END RSA" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *safe = redacted(NULL, cases[i][0]);
        assert_string_equal(safe, cases[i][1]);
    }
}

static void ordinary_text_stays(void **state G_GNUC_UNUSED)
{
    static const char *const cases[] = {
        "ssh://git@example.org/r http://example.org:80/a@b",
        "max_tokens=5 CC=gcc PWD=/src",
        "npm_config_user_agent task-list-of-many-things",
        "fp_call_add_secrets_to http://[::1]/a@b http://localhost:/a@b",
        "ls -ultr: git log --user=me",
        "sort -u names; git push -u origin",
        "-----BEGIN CERTIFICATE-----\nMII",
        "the password is kept elsewhere",
        "PASS: test_a key=value",
        "mysql -p db; mkdir -pv a",
        "FROM debian:12@sha256:0a mailto:me@example.org npm:left-pad@1",
        "AUTHORS:3:me@example.org a.py:@cache git@example.org:me/r@v1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *safe = redacted("1", cases[i]);
        assert_string_equal(safe, cases[i]);
    }
}

static void a_flag_hides_the_next_word_and_its_echo(void **state G_GNUC_UNUSED)
{
    g_autoptr(fp_redactor) redactor = fp_redactor_new();
    g_autoptr(json_t) argv =
        json_pack("[sssss]", "login", "--token", "two words", "said two words", "x");
    g_autoptr(json_t) safe = fp_redact(redactor, argv);
    g_autofree char *text = fp_json_text(safe, JSON_COMPACT);
    assert_string_equal(text, "[\"login\",\"--token\",\"[redacted]\",\"said [redacted]\",\"x\"]");
    g_autoptr(json_t) joined = json_pack("[ssss]", "env", "/bin/mysql", "-ume", "-phunter2");
    g_autoptr(json_t) without = fp_redact(redactor, joined);
    assert_string_equal(json_string_value(json_array_get(without, 3)), "-p[redacted]");
}

static void each_line_of_a_secret_is_hidden_wherever_it_is_echoed(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) secret = g_string_new(NULL);
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) expected = g_string_new(NULL);
        for (int lines = g_rand_int_range(random, 1, 5); lines > 0; lines--) {
            size_t start = secret->len;
            for (int i = g_rand_int_range(random, 4, 80); i > 0; i--)
                g_string_append_c(secret, "abc\xff"[g_rand_int_range(random, 0, 4)]);
            g_string_append_printf(text, "%d%s", lines, secret->str + start);
            g_string_append_printf(expected, "%d" FP_REDACTED, lines);
            g_string_append(secret, "\r\n");
        }
        g_autofree char *safe = redacted(secret->str, text->str);
        assert_string_equal(safe, expected->str);
    }
}

/* Work that grew with the square of these would outlast the suite's time limit. */
static void repetitive_text_costs_no_more(void **state G_GNUC_UNUSED)
{
    static const char *const units[] = { "a",       "a://",         "a://b:c/", "-u ",
                                         "--user=", "-----BEGIN ",  "token \"", "a:\\",
                                         "mysql-p", "mysql -pmysql" };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        while (text->len < 2 << 20)
            g_string_append(text, units[i]);
        g_strchomp(text->str);
        g_autofree char *safe = redacted(text->str, text->str);
        assert_string_equal(safe, FP_REDACTED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_found_by_shape),
        cmocka_unit_test(ordinary_text_stays),
        cmocka_unit_test(a_flag_hides_the_next_word_and_its_echo),
        cmocka_unit_test(each_line_of_a_secret_is_hidden_wherever_it_is_echoed),
        cmocka_unit_test(repetitive_text_costs_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
