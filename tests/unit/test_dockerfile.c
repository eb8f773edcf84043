#include "support.h"

#include "dockerfile/expand.h"
#include "dockerfile/parse.h"
#include "images/reference.h"

static char *variables[] = { "A=a b", "EMPTY=", "A=shadowed", NULL };

static char *random_text(GRand *random, const char *const *pieces, size_t count)
{
    GString *text = g_string_new(NULL);
    for (int i = g_rand_int_range(random, 0, 14); i > 0; i--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, (int)count)]);
    return g_string_free(text, FALSE);
}

static const char *const syntax[] = { "RUN ", "COPY ", "\n",  "\r\n", " ",  "\t", "\\", "#", "<<",
                                      "-",    "--",    "EOF", "'",    "\"", "$",  "${", "}", "A",
                                      ":",    "+",     "?",   "((",   "))", "=",  "`",  "[", "é" };

static char *expand(bool keeps_quotes, const char *text, fp_error *err)
{
    GStrv list = variables;
    g_auto(fp_variables) index = fp_variables_over(&list);
    return fp_dockerfile_expand(&(fp_expansion){ index, '\\', keeps_quotes }, text, err);
}

static void indexed_variables_agree_with_a_plain_list(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(GStrv) list = g_new0(char *, 1);
    g_auto(GStrv) plain = g_new0(char *, 1);
    g_auto(fp_variables) index = fp_variables_over(&list);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *name = g_strdup_printf("v%d", g_rand_int_range(random, 0, 12));
        g_autofree char *value = g_strdup_printf("%d", i);
        assert_int_equal(g_strcmp0(fp_variables_get(&index, name), g_environ_getenv(plain, name)),
                         0);
        if (g_rand_boolean(random)) {
            fp_variables_set(&index, name, value);
            plain = g_environ_setenv(plain, name, value, TRUE);
        } else {
            fp_variables_unset(&index, name);
            plain = g_environ_unsetenv(plain, name);
        }
        g_autofree char *all = g_strjoinv("", plain);
        assert_int_equal(index.bytes, strlen(all));
        assert_int_equal(g_strv_length(list), g_strv_length(plain));
    }
}

static void variables_expand(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "$A.${A}x$Ax", "a b.a bx" },
        { "'$A' \"$A\" \\$A $", "$A a b $A $" },
        { "${EMPTY:-d}|${EMPTY-d}|${NO-d}", "d||d" },
        { "${EMPTY:+s}|${EMPTY+s}|${NO+s}", "|s|" },
        { "${NO:-${A:+'}'}}", "}" },
        { "\"a\\b\\\"\" a\\b", "a\\b\" ab" },
    };
    fp_error err;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = expand(false, cases[i][0], &err);
        assert_string_equal(text, cases[i][1]);
    }
}

static void a_quoted_word_stays_whole(void **state G_GNUC_UNUSED)
{
    fp_error err;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 5000; i++) {
        g_autofree char *word = random_text(random, syntax, G_N_ELEMENTS(syntax));
        g_autofree char *quoted = g_shell_quote(word);
        g_auto(GStrv) words = fp_dockerfile_split(quoted, '\\');
        assert_int_equal(g_strv_length(words), 1);
        g_autofree char *back = expand(false, words[0], &err);
        assert_string_equal(back, word);
    }
}

static void any_text_gives_instructions_or_a_reason(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 30000; i++) {
        fp_error err = { 0 };
        g_autofree char *text = random_text(random, syntax, G_N_ELEMENTS(syntax));
        g_autofree char *expanded = expand(i % 2, text, &err);
        assert_true(expanded || *err.message);
        g_auto(fp_dockerfile) file = { 0 };
        if (fp_dockerfile_parse(text, strlen(text), &file, &err) < 0) {
            assert_non_null(strstr(err.message, "has no end"));
            continue;
        }
        for (guint j = 0, line = 0; j < file.instructions->len; j++) {
            const fp_instruction *each = &g_array_index(file.instructions, fp_instruction, j);
            assert_true(each->line > line && !strchr(each->text, '\n'));
            line = each->line;
        }
    }
}

static void references_have_one_spelling(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "debian", "docker.io/library/debian:latest" },
        { "docker://index.docker.io/debian:12", "docker.io/library/debian:12" },
        { "team/app:V1", "docker.io/team/app:V1" },
        { "localhost/app", "localhost/app:latest" },
        { "Example.org:5000/a/b", "example.org:5000/a/b:latest" },
        { "[::1]:5000/app:1", "[::1]:5000/app:1" },
        { "0123456789ab", "sha256:0123456789ab" },
    };
    fp_error err;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(fp_image_reference) reference = { 0 };
        assert_ok(fp_image_reference_parse(cases[i][0], &reference, &err), err);
        assert_string_equal(reference.name, cases[i][1]);
    }
}

/* Its parts go into a URL as they are. */
static void a_reference_reads_back_and_cannot_bend_a_url(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = { "a", "b1", "a", "/", "/",  ".", ":", "5",
                                          "@", "?",  "#", "%", "..", "-", "[", "docker.io" };
    fp_error err;
    unsigned taken = 0;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 50000; i++) {
        g_autofree char *text = random_text(random, pieces, G_N_ELEMENTS(pieces));
        g_auto(fp_image_reference) first = { 0 }, again = { 0 };
        if (fp_image_reference_parse(text, &first, &err) < 0 || first.kind != FP_IMAGE_IN_REGISTRY)
            continue;
        taken++;
        assert_true(!strpbrk(first.name, "@?#%") && !strstr(first.name, "/."));
        assert_ok(fp_image_reference_parse(fp_image_short_name(first.name), &again, &err), err);
        assert_string_equal(again.name, first.name);
    }
    assert_true(taken > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indexed_variables_agree_with_a_plain_list),
        cmocka_unit_test(variables_expand),
        cmocka_unit_test(a_quoted_word_stays_whole),
        cmocka_unit_test(any_text_gives_instructions_or_a_reason),
        cmocka_unit_test(references_have_one_spelling),
        cmocka_unit_test(a_reference_reads_back_and_cannot_bend_a_url),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
