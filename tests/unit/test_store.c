/* Stacks of layers that a real overlay wrote, and applies that are cut short at every point. */
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/state.h"
#include "store/apply/apply.h"
#include "store/review/diff.h"

static struct {
    char *project;
    fp_id layers[64];
    size_t count;
    const char *touched; /* the path that the host is said to change during a step */
    int index_fd;
} sandbox;

/* Something to do just before one of the renames that an apply makes. */
static struct {
    int countdown;
    int (*action)(void);
} sabotage;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int renameat2(int from_dir, const char *from, int to_dir, const char *to, unsigned flags)
{
    if (sabotage.action && sabotage.countdown-- == 0 && sabotage.action() < 0)
        return -1;
    return (int)syscall(SYS_renameat2, from_dir, from, to_dir, to, flags);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int renameat(int from_dir, const char *from, int to_dir, const char *to)
{
    return renameat2(from_dir, from, to_dir, to, 0);
}

/* Flushing the whole disk hundreds of times is slow, and no test here cuts the power. */
int syncfs(int fd G_GNUC_UNUSED)
{
    return 0;
}

int fsync(int fd G_GNUC_UNUSED)
{
    return 0;
}

static int start(void **state)
{
    int status = scratch_enter(state);
    g_free(sandbox.project);
    memset(&sandbox, 0, sizeof sandbox);
    sabotage.action = NULL;
    sandbox.project = g_build_filename(*state, "p", NULL);
    fp_state.sandbox_uid = geteuid();
    sh("mkdir p view");
    return status;
}
#define store_test(test) cmocka_unit_test_setup_teardown(test, start, scratch_leave)

static fp_stack stack(void)
{
    return (fp_stack){ { sandbox.project }, sandbox.layers, sandbox.count };
}

/* In a user namespace, where modes do not get in the way. */
static void privileged(const char *script)
{
    g_autofree char *quoted = g_shell_quote(script);
    sh("unshare -Urm sh -ec %s", quoted);
}

static void assert_same_trees(const char *a, const char *b)
{
    g_autofree char *script = g_strdup_printf(
        "list() (cd $1; find . -mindepth 1 -printf '%%p %%y %%m %%l\\n' | sort;"
        "find . -type f -exec md5sum {} + | sort); list %s > a.txt; list %s | diff a.txt -",
        a, b);
    privileged(script);
}

static bool was_touched(void *context G_GNUC_UNUSED, const char *path)
{
    return g_strcmp0(path, sandbox.touched) == 0;
}

/* Runs a script over the stack and seals what it wrote. Returns the changes, such as "Aa Db/c". */
static const char *step(const char *script)
{
    static char summary[4096];
    fp_id layer = fp_id_new();
    g_autoptr(GString) lower = g_string_new(NULL);
    for (size_t i = sandbox.count; i-- > 0;)
        g_string_append_printf(lower, "state/layers/%s/project:", sandbox.layers[i].text);
    g_autofree char *whole = g_strdup_printf(
        "L=state/layers/%s; mkdir -p $L/project $L/work;"
        /* Its newer way takes only 256 bytes of layers. */
        "LIBMOUNT_FORCE_MOUNT2=always mount -t overlay overlay view -o "
        "userxattr,volatile,lowerdir=%sp,upperdir=$L/project,workdir=$L/work; L=$PWD/$L; cd "
        "view\n%s",
        layer.text, lower->str, script);
    privileged(whole);
    fp_error err;
    fp_stack below = stack();
    fp_host_knowledge host[FP_TREE_COUNT] = { { was_touched, .index_fd = sandbox.index_fd } };
    g_autoptr(GArray) changed = NULL;
    assert_ok(fp_layer_seal(&layer, &below, host, &changed, &err), err);
    sandbox.layers[sandbox.count++] = layer;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < changed->len; i++) {
        const fp_changed_path *path = &g_array_index(changed, fp_changed_path, i);
        g_string_append_printf(text, "%s%c%s", i ? " " : "", path->status, path->path);
    }
    g_strlcpy(summary, text->str, sizeof summary);
    return summary;
}

static int replace_layers(void *context G_GNUC_UNUSED, const fp_id *id G_GNUC_UNUSED,
                          const fp_id *old_top G_GNUC_UNUSED, const fp_id *remainder,
                          fp_error *err G_GNUC_UNUSED)
{
    sandbox.count = 1;
    sandbox.layers[0] = *remainder;
    sh("mkdir -p state/layers/%s/project", remainder->text);
    return 0;
}

static fp_apply_owner owner = { .replace_layers = replace_layers };

static int apply(const char *path, fp_error *err)
{
    fp_stack layers = stack();
    fp_id id = fp_id_new();
    fp_choice choice = { .paths = (char *[]){ (char *)path, NULL } };
    g_autoptr(fp_selection) selection = fp_select(&layers, &choice, err);
    g_autoptr(GArray) conflicts = fp_findings_new();
    g_autoptr(fp_revision) revision = selection ? fp_revision_new(selection) : NULL;
    fp_apply_request request = { id, "test", .owner = &owner, conflicts, conflicts };
    return revision ? fp_apply(revision, &request, err) : -1;
}

static void assert_conflict(void)
{
    fp_error err;
    assert_int_equal(apply("", &err), -1);
    assert_int_equal(err.code, FP_CONFLICT);
}

static fp_change_count counted(void)
{
    fp_error err;
    fp_change_count count;
    fp_stack layers = stack();
    assert_ok(fp_stack_count(&layers, &count, &err), err);
    return count;
}

/* Also checks that the running count agrees with the patch. */
static void save_patch(const char *file)
{
    fp_error err;
    fp_stack layers = stack();
    fp_choice everything = { 0 };
    g_autoptr(fp_selection) selection = fp_select(&layers, &everything, &err);
    assert_non_null(selection);
    g_autoptr(GPtrArray) shown = fp_selection_shown(selection);
    g_autoptr(FILE) out = fopen(file, "we");
    fp_patch_gaps gaps = { 0 };
    assert_ok(fp_diff_write_patch(selection->files, shown, true, out, &gaps, &err), err);
    fp_change_count count = counted();
    assert_int_equal(count.added + count.modified + count.deleted, shown->len);
}

static char *random_path(GRand *random)
{
    GString *path = g_string_new(NULL);
    for (int depth = g_rand_int_range(random, 1, 4); depth > 0; depth--)
        g_string_append_printf(path, "%c%s", 'a' + g_rand_int_range(random, 0, 3),
                               depth > 1 ? "/" : "");
    return g_string_free(path, FALSE);
}

/* Each may fail, and then fails alike in the plain copy. Links dangle, so nothing follows one. */
static char *random_script(GRand *random, int operations, bool odd_modes)
{
    static const char *const kinds[] = {
        "mkdir -p $(dirname $x) && echo $n > $x",
        "test -f $x && echo $n >> $x",
        "rm -rf $x; mkdir -p $x",
        "rm -rf $x",
        "test -e $y || mv -T $x $y",
        "rm -rf $x; ln -s /none/$n $x",
        "test -f $x && chmod 755 $x",
        "touch -c $x",
        "mkdir -p $(dirname $x) && rm -rf $x && printf '\\0'$n > $x",
        "test -f $x && chmod 0 $x",
        "test -d $x && chmod 500 $x",
        "test -d $x && chmod 0 $x",
    };
    GString *script = g_string_new(NULL);
    while (operations-- > 0) {
        g_autofree char *x = random_path(random), *y = random_path(random);
        int choices = (int)G_N_ELEMENTS(kinds) - (odd_modes ? 0 : 3);
        g_string_append_printf(script, "(x=%s y=%s n=%d; %s) 2> /dev/null || true\n", x, y,
                               g_rand_int_range(random, 0, 3),
                               kinds[g_rand_int_range(random, 0, choices)]);
    }
    return g_string_free(script, FALSE);
}

static void run_in(const char *folder, const char *script)
{
    g_autofree char *whole = g_strdup_printf("cd %s\n%s", folder, script);
    privileged(whole);
}

static void random_steps(GRand *random, int count, bool odd_modes)
{
    while (count-- > 0) {
        g_autofree char *script = random_script(random, 6, odd_modes);
        step(script);
        run_in("plain", script);
    }
}

static void random_stacks_match_a_plain_copy(void **state G_GNUC_UNUSED)
{
    const char *rounds = getenv("FORKPEN_TEST_ROUNDS");
    for (long seed = 0; seed < (rounds ? strtol(rounds, NULL, 10) : 8); seed++) {
        fp_error err;
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        sandbox.count = 0;
        g_autofree char *script = random_script(random, 30, false);
        privileged("rm -rf p plain patched; mkdir p");
        run_in("p", script);
        sh("cp -a p plain; cp -a p patched; find patched/* -type d -empty -delete");
        random_steps(random, 3, false);
        save_patch("changes.patch");
        sh("cd patched; git apply --allow-empty ../changes.patch || exit;"
           "list() (cd $1; find . ! -type d -printf '%%p %%y %%m %%l\\n' | sort;"
           "find . -type f -exec md5sum {} + | sort); list . > ../a.txt;"
           "list ../plain | diff ../a.txt -");
        g_autofree char *part = random_path(random);
        if (seed % 2)
            part[1] = '\0';
        if (apply(part, &err) < 0 && err.code != FP_NOT_FOUND)
            fail_msg("seed %ld: %s", seed, err.message);
        random_steps(random, 3, true);
        save_patch("changes.patch");
        if (apply("", &err) < 0)
            fail_msg("seed %ld: %s", seed, err.message);
        assert_same_trees("p", "plain");
        assert_false(counted().any);
    }
}

static void each_step_reports_only_its_own_changes(void **state G_GNUC_UNUSED)
{
    sh("cd p; mkdir d; echo 1 > a; echo 1 > d/x");
    assert_string_equal(step("echo 2 > a; echo 1 > d/y"), "Ma Ad/y");
    assert_string_equal(step("touch a d/x; : >> d/y"), "");
    assert_string_equal(step("rm -r d; mkdir d; echo 1 > d/x"), "Dd/y");
    assert_string_equal(step("echo 1 > a"), "Ma");
    assert_false(counted().any);
}

static void host_edits_that_a_later_step_never_saw_conflict(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][3] = {
        { "touch -d yesterday f", "echo host > p/f", "echo more >> f" },
        { "rm -r d; mkdir d", "echo host > p/d/new", "echo mine > d/new" },
        { "rm -r d", "echo host > p/d/new", "mkdir d; echo mine > d/new" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        sandbox.count = 0;
        sh("rm -rf p; mkdir -p p/d; echo 1 > p/f");
        step(cases[i][0]);
        sh("%s", cases[i][1]);
        step(cases[i][2]);
        assert_conflict();
    }
}

static void a_file_that_was_only_opened_follows_the_host(void **state G_GNUC_UNUSED)
{
    fp_error err;
    sh("echo 1 > p/f");
    step(": >> f");
    sh("echo host > p/f");
    step("echo more >> f");
    assert_ok(apply("", &err), err);
    sh("printf 'host\\nmore\\n' | cmp - p/f");
}

static void an_index_is_judged_by_what_the_step_began_with(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *inside, *host;
        const char *staged;
    } cases[] = {
        { "touch f; git status", "echo 2 > g; git add g", "1 2" },
        { "echo 2 > f; git add f", "touch g; git status", "2 1" },
        { "echo 2 > f; git add f", "echo 2 > g; git add g", "2 2" },
    };
    sandbox.touched = ".git/index";
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fp_error err;
        sandbox.count = 0;
        sh("rm -rf p; git init -q p; cd p; echo 1 > f; echo 1 > g; git add .");
        fp_stack layers = stack();
        fp_autoclose int index = fp_stack_open_index(&layers);
        sandbox.index_fd = index;
        g_autofree char *script =
            g_strdup_printf("(%s; cd ../p; %s) > /dev/null", cases[i].inside, cases[i].host);
        step(script);
        assert_int_equal(counted().any, *cases[i].staged == '2');
        assert_ok(apply("", &err), err);
        sh("cd p; test \"$(echo $(git show :f :g))\" = '%s'", cases[i].staged);
    }
}

static void home_and_tmp_outlive_an_apply(void **state G_GNUC_UNUSED)
{
    fp_error err;
    step("echo 1 > f; mkdir -p $L/home/a/shut $L/home/b $L/tmp; cd $L/home;"
         "echo old | tee a/x a/shut/y b/z > ../tmp/t; chmod 0 a/shut");
    step("mkdir -p $L/home/a; cd $L/home; echo new > a/x; mknod b c 0 0");
    assert_ok(apply("", &err), err);
    assert_int_equal(sandbox.count, 1);
    g_autofree char *layer = g_strconcat("state/layers/", sandbox.layers[0].text, NULL);
    run_in(layer, "test \"$(echo $(cat home/a/x home/a/shut/y tmp/t))\" = 'new old old';"
                  "test -c home/b; test $(stat -c %a home/a/shut) = 0");
}

static void prepare_every_operation(void)
{
    static const char script[] =
        "echo 2 > edited; rm -r gone to_file to_dir; echo 2 > to_file;"
        "mkdir -p to_dir new/shut; echo 2 | tee to_dir/f new/shut/f > ro/f;"
        "chmod 500 new/shut; ln -s edited link";
    sandbox.count = 0;
    privileged("rm -rf p before after; mkdir -p p/gone p/to_file p/ro; cd p;"
               "echo 1 | tee edited gone/f to_file/f to_dir > ro/f; chmod 500 ro;"
               "cp -a . ../before; cp -a . ../after");
    step(script);
    step("echo 1 > left");
    run_in("after", script);
    run_in("after", "echo 1 > left");
}

static int die(void)
{
    return raise(SIGKILL);
}

static int fill_disk(void)
{
    errno = ENOSPC;
    return -1;
}

/* Runs in a child that is killed before its nth rename. Returns whether it got that far. */
static bool killed_at(int rename, bool recovering)
{
    int status;
    fp_error err;
    pid_t child = fork();
    if (child == 0) {
        sabotage.countdown = rename;
        sabotage.action = die;
        _exit(recovering ? fp_apply_recover(&owner, &err) : apply("", &err));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) || status == 0);
    return WIFSIGNALED(status);
}

static void a_killed_apply_completes_or_rolls_back(void **state G_GNUC_UNUSED)
{
    fp_error err;
    int rename = 0;
    prepare_every_operation();
    for (; killed_at(rename, false); rename++) {
        if (system("ls state/applies | grep -q committed") == 0)
            break;
        killed_at(rename / 2, true);
        assert_ok(fp_apply_recover(&owner, &err), err);
        assert_same_trees("p", "before");
        sh("test -z \"$(ls -A state/applies)\"");
    }
    assert_ok(fp_apply_recover(&owner, &err), err);
    assert_same_trees("p", "after");
    assert_true(rename > 10);
}

static int die_in_place_of_handing_over(void *context G_GNUC_UNUSED, const fp_id *id G_GNUC_UNUSED,
                                        const fp_id *old_top G_GNUC_UNUSED,
                                        const fp_id *remainder G_GNUC_UNUSED,
                                        fp_error *err G_GNUC_UNUSED)
{
    return die();
}

static void an_apply_killed_after_its_commit_completes(void **state G_GNUC_UNUSED)
{
    fp_error err;
    sh("echo 1 > p/f");
    step("echo 2 > f; echo 2 > left");
    pid_t child = fork();
    if (child == 0) {
        owner.replace_layers = die_in_place_of_handing_over;
        _exit(apply("f", &err));
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(counted().modified, 1);
    assert_ok(fp_apply_recover(&owner, &err), err);
    sh("test $(ls -A p) = f && grep -q 2 p/f");
    assert_int_equal(counted().modified, 0);
    assert_int_equal(counted().added, 1);
}

static void a_full_disk_rolls_back(void **state G_GNUC_UNUSED)
{
    fp_error err;
    prepare_every_operation();
    sabotage.action = fill_disk;
    int rename = 0;
    for (; sabotage.countdown = rename, apply("", &err) < 0; rename++) {
        assert_non_null(strstr(err.message, "nothing was applied"));
        assert_same_trees("p", "before");
    }
    assert_true(rename > 10);
    assert_same_trees("p", "after");
}

static const char *racing_edit;

static int edit_on_host(void)
{
    sh("cd p; %s", racing_edit);
    return 0;
}

/* The third rename is the first in the project, and follows the last look at its target. */
static void an_edit_that_races_with_an_apply_survives(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][3] = {
        { "echo 2 > f", "echo host >> f", "f" },
        { "echo 2 > f", "echo host > t; mv t f", "f" },
        { "rm f", "echo host >> f", "f" },
        { "echo 2 > n", "echo host > n", "n" },
        { "rmdir d", "echo host > d/n", "d/n" },
        { "rmdir d; echo 2 > d", "echo host > d/n", "d/n" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        sandbox.count = 0;
        sh("rm -rf p; mkdir -p p/d; echo 1 > p/f");
        step(cases[i][0]);
        racing_edit = cases[i][1];
        sabotage.countdown = 2;
        sabotage.action = edit_on_host;
        assert_conflict();
        sh("grep -q host p/%s && ! ls -A p | grep forkpen", cases[i][2]);
    }
}

static void an_edit_after_a_crash_survives_the_rollback(void **state G_GNUC_UNUSED)
{
    fp_error err;
    sh("echo 1 > p/a; echo 1 > p/b");
    step("echo 2 > a; echo 2 > b");
    assert_true(killed_at(3, false));
    sh("grep -q 2 p/a; echo host >> p/a");
    assert_ok(fp_apply_recover(&owner, &err), err);
    sh("grep -q host p/a && grep -q 1 p/b && grep -q 1 p/forkpen-rescued-*/0-a");
}

static void a_layer_from_an_earlier_boot_must_have_been_synced(void **state G_GNUC_UNUSED)
{
    fp_error err;
    step("echo 1 > a");
    assert_ok(fp_layers_sync(sandbox.layers, 1, &err), err);
    step("echo 1 > b");
    sh("for record in state/layers/*/changes; do "
       "printf other | dd of=$record bs=1 seek=16 conv=notrunc status=none; done");
    assert_ok(fp_layers_sync(sandbox.layers, 2, &err), err);
    assert_int_equal(apply("", &err), -1);
    assert_int_equal(err.code, FP_CORRUPT);
    sandbox.count = 1;
    assert_ok(apply("", &err), err);
    sh("test $(ls p) = a");
}

int main(void)
{
    setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
    umask(022);
    const struct CMUnitTest tests[] = {
        store_test(random_stacks_match_a_plain_copy),
        store_test(each_step_reports_only_its_own_changes),
        store_test(host_edits_that_a_later_step_never_saw_conflict),
        store_test(a_file_that_was_only_opened_follows_the_host),
        store_test(an_index_is_judged_by_what_the_step_began_with),
        store_test(home_and_tmp_outlive_an_apply),
        store_test(a_killed_apply_completes_or_rolls_back),
        store_test(an_apply_killed_after_its_commit_completes),
        store_test(a_full_disk_rolls_back),
        store_test(an_edit_that_races_with_an_apply_survives),
        store_test(an_edit_after_a_crash_survives_the_rollback),
        store_test(a_layer_from_an_earlier_boot_must_have_been_synced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
