#include "support.h"

#include <string.h>

#include "base/files.h"
#include "view/stamp.h"
#include "view/system.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_system_view, fp_system_view_free)

/* In `variables`, which spaces separate, `@` is the current folder. */
static fp_system_view *try_plan(const char *project_name, const char *variables,
                                const char *read_only, fp_error *err)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *home = g_canonicalize_filename("home", NULL);
    g_autofree char *shared = read_only ? g_canonicalize_filename(read_only, NULL) : NULL;
    g_auto(fp_project) project = { g_canonicalize_filename(project_name, NULL) };
    g_autoptr(GString) text = g_string_new(variables);
    g_string_append(text, " HOME=@/home GIT_CONFIG_NOSYSTEM=1");
    g_string_replace(text, "@", here, 0);
    g_auto(GStrv) environment = g_strsplit(text->str, " ", -1);
    fp_system_request request = { &project,     home, environment, (char *[]){ shared, NULL },
                                  .user = "me", 1000, 1000 };
    return fp_system_view_plan(&request, err);
}

static fp_system_view *plan(const char *project_name, const char *variables)
{
    fp_error err;
    fp_system_view *view = try_plan(project_name, variables, NULL, &err);
    assert_ok(view ? 0 : -1, err);
    return view;
}

/* The last entry that decides what the sandbox finds at `name`. */
static const fp_view_entry *entry_for(const fp_system_view *view, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, NULL);
    const GArray *entries = fp_system_view_entries(view);
    for (size_t i = entries->len; i-- > 0;) {
        const fp_view_entry *entry = &g_array_index(entries, fp_view_entry, i);
        if (entry->kind != FP_VIEW_FOLDER && fp_path_within(path, entry->path))
            return entry;
    }
    return NULL;
}

static void assert_visibility(const fp_system_view *view, const char *names, bool expected)
{
    g_auto(GStrv) each = g_strsplit(names, " ", -1);
    for (char **name = each; *name; name++) {
        const fp_view_entry *entry = entry_for(view, *name);
        if ((entry && entry->kind != FP_VIEW_CONCEAL) != expected)
            fail_msg("%s is %s", *name, expected ? "missing" : "visible");
    }
}

static void make_programs(const char *paths)
{
    sh("mkdir -p home project; for f in %s; do mkdir -p $(dirname $f); : > $f; chmod 755 $f; done",
       paths);
}

static void etc_is_an_allowlist(G_GNUC_UNUSED void **state)
{
    g_autoptr(fp_system_view) view = plan("project", "PATH=/usr/bin");
    assert_visibility(view, "/usr/bin/env /bin/sh /etc/hosts /etc/os-release /var/tmp /etc/mtab",
                      true);
    assert_visibility(view,
                      "/etc/shadow /etc/ssl/private /etc/maven/settings.xml /etc/npmrc "
                      "/etc/pip.conf /etc/ssh /etc/machine-id /etc/environment home state",
                      false);
    assert_true(g_str_has_prefix(entry_for(view, "/etc/passwd")->source, "me:x:1000:1000:"));
}

static void shares_a_root_but_never_simply_the_parent(G_GNUC_UNUSED void **state)
{
    make_programs(
        "home/bin/a home/notes home/tools/bin/b home/tools/notes home/.pyenv/shims/python "
        "home/.pyenv/versions/3/pip.conf home/conda/bin/conda home/conda/conda-meta/history "
        "home/conda/.condarc home/conda/envs/e/.condarc home/v/bin/c home/v/pyvenv.cfg "
        "home/v/lib/x home/v/notes home/.nvm/versions/node/v1/bin/node "
        "home/.nvm/versions/node/v1/etc/npmrc home/.ssh/id home/pyvenv.cfg home/lib/notes");
    g_autoptr(fp_system_view) view =
        plan("project", "PATH=@/home/bin:@/home/tools/bin:@/home/.pyenv/shims:@/home/conda/bin:"
                        "@/home/v/bin:@/home/.nvm/versions/node/v1/bin:@/home:@:/:@/state:/etc:"
                        "@/home/.ssh:.::home/tools");
    assert_visibility(view,
                      "home/bin/a home/tools/bin/b home/.pyenv/versions/3/bin home/conda/lib "
                      "home/v/lib/x home/v/pyvenv.cfg home/.nvm/versions/node/v1/lib",
                      true);
    assert_visibility(
        view,
        "home/notes home/tools/notes home/.pyenv/versions/3/pip.conf home/conda/.condarc "
        "home/conda/envs/e/.condarc home/v/notes home/.ssh/id home/lib/notes state "
        "home/.nvm/versions/node/v1/etc/npmrc /etc/shadow",
        false);
}

static void conceals_settings_only_if_they_hold_a_login(G_GNUC_UNUSED void **state)
{
    make_programs(
        "home/plain/bin/m2.conf home/plain/conf/x home/login/bin/m2.conf home/login/conf/x "
        "home/.pyenv/bin/pyenv home/.pyenv/plugins/p/x");
    sh("cd home && echo '<!-- <server> --><settings/>' > plain/conf/settings.xml && "
       "echo '<!-- a --><server><!-- b -->' > login/conf/settings.xml && cd .pyenv && git init -q "
       "&& "
       "git init -q plugins/p && git -C plugins/p remote add o https://token@example.org");
    g_autoptr(fp_system_view) view =
        plan("project", "PATH=@/home/plain/bin:@/home/login/bin:@/home/.pyenv/bin");
    assert_visibility(
        view, "home/plain/conf/settings.xml home/login/conf/x home/.pyenv/.git/config", true);
    assert_visibility(view, "home/login/conf/settings.xml home/.pyenv/plugins/p/.git/config",
                      false);
}

static void follows_links_to_their_roots(G_GNUC_UNUSED void **state)
{
    make_programs("home/apps/t/bin/tool home/apps/t/pyvenv.cfg home/apps/t/lib/x home/scripts/one "
                  "home/scripts/other home/.ssh/id home/.pyenv/versions/3/bin/python "
                  "home/.local/share/notes");
    sh("cd home && echo > diary && mkdir .local/bin && ln -s ../../../.pyenv/versions/3/bin/python "
       "apps/t/bin/ && "
       "cd .local/bin && ln -s ../../apps/t/bin/tool ../../scripts/one ../../.ssh/id ../../diary "
       "../share . && "
       "ln -s loop loop");
    g_autoptr(fp_system_view) view = plan("project", "PATH=@/home/.local/bin");
    assert_visibility(view, "home/apps/t/lib/x home/scripts/one home/.pyenv/versions/3/lib", true);
    assert_visibility(view, "home/scripts/other home/.ssh/id home/diary home/.local/share/notes",
                      false);
}

static void nothing_that_apply_could_write_widens_the_view(G_GNUC_UNUSED void **state)
{
    make_programs(
        "home/private/tool earlier/tools/bin/a earlier/tools/conda-meta/x earlier/tools/notes "
        "clone/bin/a project/bin/a home/.rustup/x");
    sh("git init -q clone && for p in project earlier clone; do ln -s ../home/private $p/linked; "
       "done && "
       "for d in project/bin earlier/tools/bin clone/bin; do ln -s $PWD/home/private/tool $d/; "
       "cp $d/a $d/rustup; done && ln -s ../project/linked home/through && ln -s private home/own");
    fp_system_view_free(plan("earlier", "PATH=/usr/bin"));
    g_autoptr(fp_system_view) view =
        plan("project", "PATH=@/project/bin:@/project/linked:@/earlier/linked:@/earlier/tools/bin:"
                        "@/clone/linked:@/clone/bin:@/home/through");
    assert_visibility(view, "earlier/tools/bin/a clone/bin/a", true);
    assert_visibility(view, "home/private/tool earlier/tools/notes project/bin/a home/.rustup/x",
                      false);
    g_autoptr(fp_system_view) twin = plan("project", "PATH=@/home/own");
    assert_visibility(twin, "home/private/tool", true);
}

static void rustup_appears_at_its_default_place(G_GNUC_UNUSED void **state)
{
    make_programs("home/.cargo/bin/rustup home/.cargo/bin/cargo home/.cargo/credentials.toml "
                  "home/.cargo/config.toml home/.cargo/registry/cache/x moved/toolchains/x");
    g_autoptr(fp_system_view) view = plan("project", "PATH=@/home/.cargo/bin RUSTUP_HOME=@/moved");
    assert_visibility(view, "home/.cargo/bin/cargo home/.cargo/registry/cache/x moved/toolchains/x",
                      true);
    assert_visibility(view, "home/.cargo/credentials.toml home/.cargo/config.toml", false);
    assert_true(g_str_has_suffix(entry_for(view, "home/.rustup")->source, "/moved"));
}

static void read_only_paths_stay_clear_of_the_state(G_GNUC_UNUSED void **state)
{
    static const char *const refused[] = { ".",          "/",    "state", "state/layers",
                                           "/proc/self", "fifo", "absent" };
    fp_error err;
    sh("mkdir data && mkfifo fifo");
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_null(try_plan("project", "PATH=", refused[i], &err));
    g_autoptr(fp_system_view) view = try_plan("project", "PATH=", "data", &err);
    assert_true(entry_for(view, "data/x")->as_owner);
}

static void the_identity_is_the_one_git_resolves(G_GNUC_UNUSED void **state)
{
    static const char *const conditions[] = { "gitdir:~/work/",
                                              "gitdir:~/play/",
                                              "gitdir:work/p/.git",
                                              "gitdir:./work/",
                                              "gitdir:~/WORK/",
                                              "gitdir/i:~/WORK/",
                                              "gitdir:~/work",
                                              "onbranch:topic/",
                                              "onbranch:main",
                                              "hasconfig:remote.*.url:https://example.org/**",
                                              "hasconfig:remote.*.url:git@*:**" };
    sh("git init -q -b topic/x home/work/p && git -C home/work/p remote add o "
       "https://example.org/a/b && "
       "printf '[user]\\nemail = work@example.org\\n' > home/extra");
    for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++) {
        sh("printf '%%s\\n' '[user]' 'name = \"A \\\"B\\\" ;C\"' 'email = own@example.org' "
           "'[github]' 'token = t' '[includeIf \"%s\"]' 'path = extra' > home/.gitconfig",
           conditions[i]);
        g_autoptr(fp_system_view) view = plan("home/work/p", "PATH=");
        assert_true(
            g_file_set_contents("ours", entry_for(view, "/etc/gitconfig")->source, -1, NULL));
        sh("git config -f ours --list | grep ^user > got && for k in user.name user.email; do "
           "echo \"$k=$(env -i HOME=$PWD/home git -C home/work/p config $k)\"; done | cmp - got");
    }
}

static void assert_replans_after(const char *script)
{
    for (int64_t made = fp_clock_now(CLOCK_REALTIME); fp_clock_now(CLOCK_REALTIME_COARSE) <= made;)
        g_usleep(500);
    g_autoptr(fp_system_view) view =
        plan("project", "PATH=@/home/bin:@/home/later:@/home/.nvm/bin");
    sh("echo >> home/history; echo >> project/file");
    assert_true(fp_system_view_is_current(view));
    sh("%s", script);
    assert_false(fp_system_view_is_current(view));
}

static void notices_what_would_change_the_plan(G_GNUC_UNUSED void **state)
{
    make_programs("home/bin/a home/.nvm/bin/node");
    assert_replans_after("mkdir home/later");
    assert_replans_after("ln -s a home/bin/b");
    assert_replans_after("echo '[user]' > home/.gitconfig");
    assert_replans_after("echo 'name = x' >> home/.gitconfig");
    assert_replans_after("echo > home/.nvm/.npmrc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(etc_is_an_allowlist),
        scratch_test(shares_a_root_but_never_simply_the_parent),
        scratch_test(conceals_settings_only_if_they_hold_a_login),
        scratch_test(follows_links_to_their_roots),
        scratch_test(nothing_that_apply_could_write_widens_the_view),
        scratch_test(rustup_appears_at_its_default_place),
        scratch_test(read_only_paths_stay_clear_of_the_state),
        scratch_test(the_identity_is_the_one_git_resolves),
        scratch_test(notices_what_would_change_the_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
