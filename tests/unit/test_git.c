/* The readers of git's formats, each compared with git itself. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "git/glob.h"
#include "git/ignore.h"
#include "git/index.h"
#include "git/user_config.h"

static GString *slurp(const char *path)
{
    GString *text = fp_read_file(AT_FDCWD, path, 1 << 24);
    assert_non_null(text);
    return text;
}

static void spill(const char *path, const GString *text)
{
    unlink(path);
    fp_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(fp_write_all(fd, text->str, text->len), 0);
}

static void append_random(GString *text, GRand *random, const char *const *words, int count)
{
    int choices = (int)g_strv_length((char **)words);
    while (count-- > 0)
        g_string_append(text, words[g_rand_int_range(random, 0, choices)]);
}

static fp_git_index *read_index(void)
{
    fp_autoclose int git_dir = open("r/.git", O_PATH | O_CLOEXEC);
    return fp_git_index_read(git_dir);
}

static void assert_index_matches_git(void)
{
    sh("git -C r ls-files --sparse -z > listed");
    g_autoptr(GString) listed = slurp("listed");
    g_autoptr(fp_git_index) index = read_index();
    assert_non_null(index);
    size_t position = 0;
    for (char *path = listed->str; *path; path += strlen(path) + 1) {
        assert_string_equal(fp_git_index_path(index, position++), path);
        assert_true(fp_git_index_tracks(index, path));
    }
    assert_null(fp_git_index_path(index, position));
    assert_false(fp_git_index_tracks(index, ".env"));
}

static void make_repository(const char *hash, int version)
{
    sh("rm -rf r; git init -q --object-format=%s r; cd r; mkdir a b;"
       "for i in $(seq 150); do echo $i > a/file$i; done; touch b/x .env later $(printf %%0200d 0);"
       "git add a b 0*; git update-index --index-version %d",
       hash, version);
}

static void index_of_every_format_lists_what_git_lists(void **state G_GNUC_UNUSED)
{
    for (int round = 0; round < 4; round++) {
        make_repository(round & 1 ? "sha256" : "sha1", round & 2 ? 4 : 2);
        assert_index_matches_git();
        sh("cd r; git add -N later; git -c user.name=a -c user.email=a@b commit -qm one");
        assert_index_matches_git();
        sh("cd r; git update-index --split-index; git rm -q a/file7; echo 1 > b/x; git add b");
        assert_index_matches_git();
        g_autoptr(fp_git_index) split = read_index();
        sh("cd r; git update-index --no-split-index; touch a/*; git status > /dev/null");
        g_autoptr(fp_git_index) whole = read_index();
        assert_true(fp_git_index_equal(split, whole));
        assert_true(fp_git_index_tracks_under(whole, "a"));
        assert_false(fp_git_index_tracks_under(whole, "later"));
        sh("cd r; echo 2 > b/x; git add b");
        g_autoptr(fp_git_index) staged = read_index();
        assert_false(fp_git_index_equal(whole, staged));
        sh("cd r; git sparse-checkout set --cone --sparse-index a");
        assert_index_matches_git();
    }
}

static void damaged_index_is_doubt_and_never_a_crash(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    make_repository("sha1", 4);
    sh("cd r; git update-index --split-index; git rm -qf a/file7; git add later");
    g_autoptr(GString) good = slurp("r/.git/index");
    int refused = 0;
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) bad = g_string_new_len(good->str, (gssize)good->len);
        for (int i = 0; i < 4; i++)
            bad->str[g_rand_int_range(random, 0, (int)bad->len)] = (char)g_rand_int(random);
        if (round % 4 == 0)
            g_string_truncate(bad, g_rand_int_range(random, 0, (int)bad->len));
        spill("r/.git/index", bad);
        g_autoptr(fp_git_index) index = read_index();
        refused += !index;
    }
    assert_in_range(refused, 250, 999);
}

static void random_ignore_files_agree_with_git(void **state G_GNUC_UNUSED)
{
    static const char *const parts[] = {
        "a", "b",     "a",    "b",    "/",           "/",   "*", "*", "/**/", "/**",
        "?", "[a-b]", "[!a]", "[]a]", "[[:alpha:]]", "\\a", " ", "[", NULL,
    };
    static const char *const starts[] = { "\n", "\n", "\r\n", "\n!", "\n**/", "\n#", NULL };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    sh("git init -q r; cd r; for d in a b a/a a/b b/ab a/a/b; do mkdir $d;"
       "touch $d/aa $d/ba $d/bab \"$d/a \"; done; find a b > ../paths");
    g_autoptr(GString) paths = slurp("paths");
    g_auto(GStrv) all = g_strsplit(g_string_truncate(paths, paths->len - 1)->str, "\n", -1);
    for (int round = 0; round < 400; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int line = 0; line < 4; line++) {
            append_random(text, random, starts, 1);
            append_random(text, random, parts, g_rand_int_range(random, 1, 5));
        }
        spill("r/.gitignore", text);
        sh("(echo; git -C r check-ignore --stdin < paths) > ignored; true");
        g_autoptr(GString) ignored = slurp("ignored");
        g_autoptr(fp_ignore) rules = fp_ignore_new();
        fp_ignore_add(rules, text->str);
        /* With many patterns, they are looked up and no longer all tried. */
        for (int i = 0; round % 2 && i < 300; i++)
            fp_ignore_add(rules, i % 2 ? "!absent" : "absent*");
        for (char **path = all; *path; path++) {
            g_autofree char *line = g_strconcat("\n", *path, "\n", NULL);
            g_autofree char *file = g_strconcat("r/", *path, NULL);
            if (fp_ignore_covers(rules, *path, g_file_test(file, G_FILE_TEST_IS_DIR)) !=
                (strstr(ignored->str, line) != NULL))
                fail_msg("git disagrees on '%s' under:%s", *path, text->str);
        }
    }
}

static void many_stars_do_not_blow_up(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    for (int i = 0; i < 100; i++) {
        g_string_append(pattern, "**/*a*a*/");
        g_string_append(path, "aaaaaaaa/aaaaaaaa/");
    }
    g_string_append(pattern, "b");
    assert_false(fp_glob_match(pattern->str, path->str));
    assert_true(fp_glob_match(pattern->str, g_string_append(path, "b")->str));
}

static void random_settings_agree_with_git(void **state G_GNUC_UNUSED)
{
    static const char *const parts[] = {
        "[Core]",   "[a \"B\\\"c\"]",
        "[a.B]",    "\n",
        "\nKey = ", "\nk=",
        "\r\n",     "v",
        "v",        " ",
        "\"",       "\"x y\"",
        "\\\n",     "\\n",
        "\\",       "#",
        ";",        "\n[include]path=f",
        NULL,
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) text = g_string_new("[s]");
        append_random(text, random, parts, 8);
        spill("f", text);
        sh("git config -f f --list > listed 2> /dev/null || printf refused > listed");
        g_autoptr(GString) expected = slurp("listed");
        g_autoptr(GArray) settings = fp_git_config_parse(text->str, text->len);
        g_autoptr(GString) listed = g_string_new(settings ? "" : "refused");
        for (size_t i = 0; settings && i < settings->len; i++) {
            const fp_git_setting *setting = &g_array_index(settings, fp_git_setting, i);
            g_string_append_printf(listed, "%s%s%s\n", setting->key, setting->value ? "=" : "",
                                   setting->value ? setting->value : "");
        }
        if (!g_string_equal(listed, expected))
            fail_msg("git reads\n%s\nas\n%s", text->str, expected->str);
    }
}

static void global_settings_follow_includes(void **state)
{
    sh("printf '[user]name=A\\n[include]path=more\\n' > .gitconfig;"
       "printf '[user]name=B\\n[include]path=~/.gitconfig-none\\n' > more");
    g_auto(GStrv) environment = g_environ_setenv(NULL, "HOME", *state, TRUE);
    g_autoptr(GArray) settings = fp_git_user_config(&(fp_git_lookup){ environment });
    assert_string_equal(fp_git_config_get(settings, "user.name"), "B");
}

int main(void)
{
    setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
    const struct CMUnitTest tests[] = {
        scratch_test(index_of_every_format_lists_what_git_lists),
        scratch_test(damaged_index_is_doubt_and_never_a_crash),
        scratch_test(random_ignore_files_agree_with_git),
        cmocka_unit_test(many_stars_do_not_blow_up),
        scratch_test(random_settings_agree_with_git),
        scratch_test(global_settings_follow_includes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
