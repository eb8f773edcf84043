#include "support.h"

#include <stdbool.h>
#include <string.h>

#include "view/project.h"

#define GIT "git -c user.name=T -c user.email=t@example.org -c protocol.file.allow=always"

static int find(const char *cwd, fp_project *project, fp_error *err)
{
    g_autofree char *absolute = g_canonicalize_filename(cwd, NULL);
    g_autofree char *home = g_canonicalize_filename("users/me", NULL);
    return fp_project_find(absolute, home, project, err);
}

static void assert_project(const char *cwd, const char *path, const char *git_dir)
{
    fp_error err;
    g_auto(fp_project) project = { 0 };
    g_autofree char *expected = g_canonicalize_filename(path, NULL);
    g_autofree char *repository = git_dir ? g_canonicalize_filename(git_dir, NULL) : NULL;
    assert_ok(find(cwd, &project, &err), err);
    assert_string_equal(project.path, expected);
    assert_string_equal(project.git_dir ? project.git_dir : "", repository ? repository : "");
}

static bool is_refused(const char *cwd)
{
    fp_error err;
    g_auto(fp_project) project = { 0 };
    return find(cwd, &project, &err) < 0 && err.code == FP_DENIED && strstr(err.message, "-C") &&
           strstr(err.message, "--empty");
}

static void finds_the_enclosing_work_tree(G_GNUC_UNUSED void **state)
{
    sh("mkdir -p r/a/b/.git plain/sub && git init -q r && git init -q r/nested");
    assert_project("r/a/b", "r", NULL);
    assert_project("r/.git/objects", "r", NULL);
    assert_project("r/nested", "r/nested", NULL);
    assert_project("plain/sub", "plain/sub", NULL);
}

static void a_repository_at_home_swallows_nothing(G_GNUC_UNUSED void **state)
{
    sh("mkdir -p users/me/code/x && git init -q users/me");
    assert_project("users/me/code/x", "users/me/code/x", NULL);
}

static void refuses_what_is_unsafe_to_expose(G_GNUC_UNUSED void **state)
{
    static const char *const refused[] = { "/",
                                           "/usr",
                                           "/usr/lib",
                                           "/etc/ssh",
                                           "/tmp",
                                           "/var",
                                           "/var/log/x",
                                           "/proc/1",
                                           "/home",
                                           "/home/other",
                                           "/home/other/.ssh",
                                           "/root",
                                           "/opt",
                                           "/var/lib/docker",
                                           "users",
                                           "users/me",
                                           "users/me/.ssh",
                                           "users/me/.aws/sso",
                                           "users/me/.config",
                                           "users/me/.cargo",
                                           "state",
                                           "state/layers",
                                           "." };
    static const char *const fine[] = { "/opt/app",        "/srv/x",
                                        "/var/www/x",      "/usr/src/app",
                                        "/tmp/x",          "/home/other/x",
                                        "/var/lib/ci/job", "users/me/.config/nvim",
                                        "statement" };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        if (!is_refused(refused[i]))
            fail_msg("%s was accepted", refused[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(fine); i++)
        if (is_refused(fine[i]))
            fail_msg("%s was refused", fine[i]);
}

static void a_git_file_counts_only_if_its_repository_points_back(G_GNUC_UNUSED void **state)
{
    sh("git init -q main && cd main && " GIT " commit -qm a --allow-empty && "
       "git clone -q . ../lib && git worktree add -q ../linked && " GIT " submodule -q add ../lib");
    assert_project("linked", "linked", "main/.git");
    assert_project("main/lib", "main/lib", "main/.git/modules/lib");

    static const char *const claims[] = { "../main/.git",
                                          "../main/.git/worktrees/linked",
                                          "../main/.git/modules/lib",
                                          "/etc",
                                          "own/worktrees/w",
                                          "" };
    sh("mkdir -p forged/own/worktrees/w forged/own/objects && cd forged/own/worktrees/w && "
       "echo ../../../.git > gitdir && echo ../../../../main/.git > commondir");
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++) {
        sh("echo 'gitdir: %s' > forged/.git", claims[i]);
        assert_project("forged", "forged", NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(finds_the_enclosing_work_tree),
        scratch_test(a_repository_at_home_swallows_nothing),
        scratch_test(refuses_what_is_unsafe_to_expose),
        scratch_test(a_git_file_counts_only_if_its_repository_points_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
