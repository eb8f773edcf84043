#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "view/watch.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_watch, fp_watch_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_watch_period, fp_watch_end)

/* Takes the C library's place, so that a test can run out of watches without using up the user's.
 */
static _Atomic bool out_of_watches;

int inotify_add_watch(int fd, const char *name, uint32_t mask)
{
    errno = ENOSPC;
    return out_of_watches ? -1 : (int)syscall(SYS_inotify_add_watch, fd, name, mask);
}

static fp_watch *open_watch(fp_watch_request request)
{
    fp_error err;
    g_autofree char *root = g_canonicalize_filename("p", NULL);
    request.root = root;
    fp_watch *watch = fp_watch_open(&request, &err);
    assert_ok(watch ? 0 : -1, err);
    return watch;
}

static fp_watch *watch_after(const char *script)
{
    out_of_watches = false;
    sh("mkdir -p p && cd p && %s", script);
    return open_watch((fp_watch_request){ 0 });
}

static fp_watch_period *begin(fp_watch *watch)
{
    fp_error err;
    fp_watch_period *period = fp_watch_begin(watch, &err);
    assert_ok(period ? 0 : -1, err);
    return period;
}

static void assert_hides(fp_watch *watch, const char *expected)
{
    fp_watch_end(begin(watch));
    g_auto(GStrv) paths = fp_watch_hidden_paths(watch, 100);
    g_autofree char *joined = g_strjoinv(" ", paths);
    assert_string_equal(joined, expected);
}

static void assert_touched(fp_watch_period *period, const char *paths, bool expected)
{
    g_auto(GStrv) each = g_strsplit(paths, " ", -1);
    fp_watch_catch_up(period);
    for (char **path = each; *path; path++)
        if (fp_watch_touched(period, *path) != expected)
            fail_msg("%s counts as %s", *path, expected ? "untouched" : "touched");
}

static void hides_dotenv_files_but_not_samples(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch =
        watch_after("mkdir -p a/b v/.env/bin d/.env && touch .env .env.local .env~ .env.swp "
                    "'#.env#' a/b/.env.production "
                    ".env.example .env.local.sample .env.example.local .environment env "
                    "v/.env/pyvenv.cfg "
                    "v/.env/bin/python d/.env/live");
    assert_hides(
        watch,
        "#.env# .env .env.example.local .env.local .env.swp .env~ a/b/.env.production d/.env/live");
}

static void hides_other_files_that_hold_logins(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch =
        watch_after("mkdir -p a .git/refs/heads && touch .envrc .envrc.local .envrc.example .npmrc "
                    "a/.netrc a/prod.env a/example.env a/prod.envoy .npmrcs .git/refs/heads/x.env");
    assert_hides(watch, ".envrc .envrc.local .npmrc a/.netrc a/prod.env");
}

static void follows_what_git_tracks(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch = watch_after("mkdir n && touch .env n/.env");
    assert_hides(watch, ".env n/.env");
    sh("cd p && git init -q && git add .env n/.env");
    assert_hides(watch, "");
    sh("cd p && git rm -q --cached .env && git init -q n");
    assert_hides(watch, ".env n/.env");
    sh("cd p && git -C n add .env");
    assert_hides(watch, ".env");
    sh("cd p && echo broken > n/.git/index");
    assert_hides(watch, ".env n/.env");
}

static void hide_and_show_adjust_the_default(G_GNUC_UNUSED void **state)
{
    sh("mkdir -p p/data/public p/a/keys && cd p && touch .env a/.env k.pem a/ok.pem data/x "
       "data/public/y a/keys/z top a/top");
    g_autoptr(fp_watch) watch = open_watch((fp_watch_request){
        .hide = (char *[]){ "*.pem", "!ok.pem", "data", "keys/", "./top", NULL },
        .show = (char *[]){ "./.env", "data/public/", NULL } });
    assert_hides(watch, "a/.env a/keys data/x k.pem top");
    g_autoptr(fp_watch_period) period = begin(watch);
    assert_true(fp_watch_hidden(period, "a/keys/z"));
    assert_false(fp_watch_hidden(period, "a"));
}

static void cleans_git_settings(G_GNUC_UNUSED void **state)
{
    static const char *const leaks[] = {
        "git config remote.o.url https://me:SECRET@example.org/r",
        "git config remote.o.pushurl https://SECRET@example.org",
        "git config http.https://example.org/.extraHeader 'X-Key: SECRET'",
        "git config credential.helper '!echo SECRET'",
        "git config url.https://SECRET@example.org/.insteadOf x:",
        "git config github.token SECRET",
        "git config http.proxy me:SECRET@proxy:1",
        "git config sendemail.smtpPass SECRET",
        "git config remote.o.url ssh://me:SECRET@example.org",
        "echo '# https://SECRET@example.org' >> .git/config",
    };
    g_autoptr(fp_watch) watch =
        watch_after("git init -q && git config remote.s.url ssh://git@example.org/r && "
                    "git config 'a.b \"c\".d' ' e\\f;' && cp .git/config ../plain");
    for (size_t i = 0; i < G_N_ELEMENTS(leaks); i++) {
        assert_hides(watch, "");
        sh("cd p && %s", leaks[i]);
        assert_hides(watch, ".git/config");
        sh("git config -f %s/.git/config --list > kept && ! grep SECRET kept %s/.git/config && "
           "! git config -f plain --list | grep -vxFf kept && cp plain p/.git/config",
           fp_watch_shim_path(watch), fp_watch_shim_path(watch));
    }
    sh("cd p && echo '[broken' >> .git/config && echo 1f > .git/refs/heads/config");
    assert_hides(watch, ".git/config");
}

static void remembers_what_was_hidden_earlier_in_the_period(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch = watch_after("mkdir a && touch a/.env .env.local");
    g_autoptr(fp_watch_period) period = begin(watch);
    sh("mv p/a p/b && rm p/.env.local");
    g_autoptr(fp_watch_period) later = begin(watch);
    assert_true(fp_watch_hidden(period, "a/.env") && fp_watch_hidden(period, ".env.local"));
    assert_true(fp_watch_hidden(period, "b/.env"));
    assert_false(fp_watch_hidden(later, "a/.env") || fp_watch_hidden(later, ".env.local"));
    assert_false(fp_watch_hidden(period, ".env"));
}

static void check_touched(bool blind)
{
    sh("mkdir -p p/moved/in p/gone p/quiet && cd p && touch moved/in/f gone/f deleted edited mode");
    out_of_watches = blind;
    g_autoptr(fp_watch) watch = open_watch((fp_watch_request){ 0 });
    assert_true(g_file_set_contents("p/quiet/recent", "", 0, NULL));
    g_autoptr(fp_watch_period) period = begin(watch);
    assert_touched(period, "quiet/recent edited absent moved/in/f", false);
    sh("cd p && mv moved there && mv there moved && rm -r gone deleted && echo >> edited && "
       "chmod 600 mode && touch new");
    assert_touched(period, "moved/in/f gone/f deleted edited mode new", true);
    assert_touched(period, "quiet/recent quiet/absent", false);
}

static void knows_what_the_host_touched(G_GNUC_UNUSED void **state)
{
    check_touched(false);
}

static void knows_what_the_host_touched_without_events(G_GNUC_UNUSED void **state)
{
    check_touched(true);
}

static void notices_a_write_through_another_name(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch = watch_after("touch f g && ln f ../outside");
    g_autoptr(fp_watch_period) period = begin(watch);
    sh("sleep 0.02 && echo >> outside");
    assert_touched(period, "f", true);
    assert_touched(period, "g", false);
}

static void survives_more_changes_than_it_records(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch =
        watch_after("mkdir busy quiet && touch quiet/f quiet/g && sleep 0.02");
    g_autoptr(fp_watch_period) period = begin(watch);
    sh("cd p && echo >> quiet/f && cd busy && seq -f %%0250g 8000 | xargs touch && touch .env");
    assert_touched(period, "quiet/f busy/.env", true);
    assert_touched(period, "quiet/g", false);
    assert_hides(watch, "busy/.env");
}

static void follows_a_root_that_is_replaced(G_GNUC_UNUSED void **state)
{
    fp_error err;
    g_autoptr(fp_watch) watch = watch_after("touch .env.a f");
    g_autoptr(fp_watch_period) period = begin(watch);
    sh("rm -r p");
    assert_null(fp_watch_begin(watch, &err));
    sh("mkdir p && touch p/.env.b");
    assert_hides(watch, ".env.b");
    assert_touched(period, "f anything", true);
    sh("mv p old && mkdir p && touch p/.env.c");
    assert_hides(watch, ".env.c");
    sh("touch p/.env.d old/.env.e");
    assert_hides(watch, ".env.c .env.d");
}

static void hides_a_folder_that_it_cannot_search(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch =
        watch_after("mkdir a b && touch a/.env b/.env && chmod 300 a && chmod 600 b");
    assert_hides(watch, geteuid() == 0 ? "a/.env b/.env" : "a b");
    sh("chmod 500 p/a p/b");
    assert_hides(watch, "a/.env b/.env");
}

static void hides_what_lies_too_deep_to_name(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_watch) watch = watch_after("true");
    int dir = open("p", O_PATH | O_CLOEXEC);
    for (int depth = 0; depth < 600; depth++) {
        fp_autoclose int parent = dir;
        assert_int_equal(mkdirat(parent, "1234567", 0755), 0);
        dir = openat(parent, "1234567", O_PATH | O_CLOEXEC);
    }
    assert_int_equal(mknodat(dir, ".env", S_IFREG | 0600, 0), 0);
    close(dir);
    fp_watch_end(begin(watch));
    g_auto(GStrv) paths = fp_watch_hidden_paths(watch, 10);
    assert_int_equal(g_strv_length(paths), 1);
    assert_in_range(strlen(paths[0]), 3800, 4095);
}

static void equal_requests_share_a_shim_until_the_last_leaves(G_GNUC_UNUSED void **state)
{
    fp_watch *first = watch_after("touch .env");
    fp_watch *second = open_watch((fp_watch_request){ 0 });
    assert_ptr_equal(first, second);
    fp_watch_unref(first);
    sh("test -c %s/.env", fp_watch_shim_path(second));
    fp_watch_unref(second);
    sh("rmdir state/scratch");
}

static char *random_path(GRand *dice)
{
    static const char *const folders[] = { "", "", "a/", "b/", "a/b/", "b/a/", "a/.git/", ".env/" };
    static const char *const names[] = { "a",      "b", "a",     "b",    ".env",
                                         ".env.x", "f", "k.pem", ".git", "config" };
    return g_strconcat("p/", folders[g_rand_int_range(dice, 0, G_N_ELEMENTS(folders))],
                       names[g_rand_int_range(dice, 0, G_N_ELEMENTS(names))], NULL);
}

/* Many fail, as the paths are random; that is as good an outcome as any. */
static int act_at_random(GRand *dice)
{
    static const char *const contents[] = { "[a]\nb = c\n", "[a]\ntoken = c\n", "[" };
    static const mode_t modes[] = { 0755, 0755, 0755, 0700, 0555, 0 };
    g_autofree char *path = random_path(dice);
    g_autofree char *other = random_path(dice);
    const char *content = contents[g_rand_int_range(dice, 0, G_N_ELEMENTS(contents))];
    switch (g_rand_int_range(dice, 0, 12)) {
    case 0:
    case 1:
    case 2:
        return mkdir(path, 0755);
    case 3:
    case 4:
    case 5: {
        fp_autoclose int fd =
            open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
        return fp_write_all(fd, content, strlen(content));
    }
    case 6:
        return rename(path, other);
    case 7:
        return renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE);
    case 8:
        return fp_remove_tree(AT_FDCWD, path);
    case 9:
        return symlink("nowhere", path);
    case 10:
        return chmod(path, modes[g_rand_int_range(dice, 0, G_N_ELEMENTS(modes))]);
    default:
        return lchown(path, g_rand_boolean(dice) ? 0 : 4321, 0);
    }
}

static void describe(GString *out, const char *root, const char *path)
{
    g_autofree char *full = g_build_filename(root, path, NULL);
    struct stat st;
    assert_int_equal(lstat(full, &st), 0);
    g_autoptr(GString) content = S_ISREG(st.st_mode) ? fp_read_file(AT_FDCWD, full, 999) : NULL;
    g_string_append_printf(out, "%s %o %u %ld %s\n", path, st.st_mode, st.st_uid,
                           S_ISCHR(st.st_mode) ? 0 : st.st_mtim.tv_nsec,
                           content ? content->str : "");
    struct dirent **entries = NULL;
    int count = S_ISDIR(st.st_mode) ? scandir(full, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *entry = entries[i];
        g_autofree char *child = g_build_filename(path, entry->d_name, NULL);
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            describe(out, root, child);
    }
    free(entries);
}

static void assert_like_a_fresh_walk(fp_watch *watch, fp_watch_request request)
{
    request.show = (char *[]){ "makes-the-request-differ", NULL };
    fp_watch_end(begin(watch));
    g_autoptr(fp_watch) fresh = open_watch(request);
    g_autoptr(GString) kept = g_string_new(NULL);
    g_autoptr(GString) walked = g_string_new(NULL);
    describe(kept, fp_watch_shim_path(watch), "");
    describe(walked, fp_watch_shim_path(fresh), "");
    assert_string_equal(kept->str, walked->str);
}

static void random_changes_leave_the_shim_of_a_fresh_walk(G_GNUC_UNUSED void **state)
{
    const char *asked = getenv("FORKPEN_TEST_SEEDS");
    for (unsigned seed = 0; seed < (asked ? strtoul(asked, NULL, 10) : 6); seed++) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
        fp_watch_request request = { .copy_all = seed % 3 == 1,
                                     .hide = (char *[]){ "*.pem", "/b/a", NULL } };
        assert_int_equal(fp_remove_tree(AT_FDCWD, "p") | mkdir("p", 0755), 0);
        out_of_watches = false;
        g_autoptr(fp_watch) watch = open_watch(request);
        for (int round = 0; round < 12; round++) {
            fp_watch_period *running = g_rand_boolean(dice) ? begin(watch) : NULL;
            out_of_watches = seed % 3 == 2 && round > 4;
            for (int i = 0; i < 60; i++) {
                act_at_random(dice);
                if (g_rand_int_range(dice, 0, 10) == 0)
                    fp_watch_end(begin(watch));
            }
            fp_watch_end(running);
            assert_like_a_fresh_walk(watch, request);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(hides_dotenv_files_but_not_samples),
        scratch_test(hides_other_files_that_hold_logins),
        scratch_test(follows_what_git_tracks),
        scratch_test(hide_and_show_adjust_the_default),
        scratch_test(cleans_git_settings),
        scratch_test(remembers_what_was_hidden_earlier_in_the_period),
        scratch_test(knows_what_the_host_touched),
        scratch_test(knows_what_the_host_touched_without_events),
        scratch_test(notices_a_write_through_another_name),
        scratch_test(survives_more_changes_than_it_records),
        scratch_test(follows_a_root_that_is_replaced),
        scratch_test(hides_a_folder_that_it_cannot_search),
        scratch_test(hides_what_lies_too_deep_to_name),
        scratch_test(equal_requests_share_a_shim_until_the_last_leaves),
        scratch_test(random_changes_leave_the_shim_of_a_fresh_walk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
