/* The takes of a mirror, stacked by the kernel, against the overlay that they were taken from. */
#include "support.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/files.h"
#include "base/state.h"
#include "store/mirror/passes.h"

static struct {
    fp_mirror *mirror;
    int layer, proc;
    GString *lowers;
    fp_id latest;
} scene;

/* An ordinary user's server has no capabilities; the test needs them to mount and to read. */
static void set_privileged(bool privileged)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct data[2];
    assert_return_code(syscall(SYS_capget, &header, data), errno);
    for (int i = 0; i < 2; i++)
        data[i].effective = privileged || geteuid() == 0 ? data[i].permitted : 0;
    assert_return_code(syscall(SYS_capset, &header, data), errno);
}

static void mount_overlay(const char *target, const char *folders)
{
    g_autofree char *options = g_strconcat("userxattr,index=off,", folders, NULL);
    assert_return_code(mount("overlay", target, "overlay", 0, options), errno);
}

static int begin(void **state)
{
    if (scratch_enter(state) < 0)
        return -1;
    sh("mkdir -p view stack empty live/project live/work host/a/b host/b/a/c host/c && "
       "for f in a/a a/b/a a/b/c b/b b/a/c/a c/c; do echo $f > host/$f; done");
    mount_overlay("view", "volatile,lowerdir=host,upperdir=live/project,workdir=live/work");
    scene.layer = open("live", O_RDONLY | O_CLOEXEC);
    scene.proc = open("/proc", O_RDONLY | O_CLOEXEC);
    scene.mirror = fp_mirror_new(scene.layer, scene.proc);
    scene.lowers = g_string_new("host:empty");
    return 0;
}

static int end(void **state)
{
    set_privileged(true);
    fp_mirror_free(scene.mirror);
    g_string_free(scene.lowers, true);
    close(scene.layer);
    close(scene.proc);
    umount2("stack", MNT_DETACH);
    umount2("view", MNT_DETACH);
    return scratch_leave(state);
}

static int take_unconfirmed(void)
{
    fp_error err;
    scene.latest = fp_id_new();
    set_privileged(false);
    int taken = fp_mirror_take(scene.mirror, &scene.latest, &err);
    set_privileged(true);
    assert_ok(taken, err);
    return taken;
}

static int take(void)
{
    if (!take_unconfirmed())
        return 0;
    fp_mirror_confirm(scene.mirror);
    /* A short name, as all must fit in one page. */
    char name[16];
    snprintf(name, sizeof name, "%zu", scene.lowers->len);
    g_autofree char *layer = g_strdup_printf("state/layers/%s/project", scene.latest.text);
    assert_return_code(symlink(layer, name), errno);
    g_string_prepend(g_string_prepend_c(scene.lowers, ':'), name);
    return 1;
}

static void describe(const char *path, size_t skipped, GPtrArray *lines)
{
    struct stat st;
    char value[16] = "";
    if (lstat(path, &st) < 0)
        fail_msg("%s is listed, but: %s", path, g_strerror(errno));
    lgetxattr(path, "user.note", value, sizeof value - 1);
    g_autoptr(GString) content =
        S_ISREG(st.st_mode) ? fp_read_file(AT_FDCWD, path, G_MAXINT) : g_string_new("");
    g_autofree char *target = g_file_read_link(path, NULL);
    if (path[skipped])
        g_ptr_array_add(lines,
                        g_strdup_printf("%s %o %u:%u %s %s %zu %x %ld", path + skipped, st.st_mode,
                                        st.st_uid, st.st_gid, value, target ? target : "",
                                        content->len, g_string_hash(content),
                                        S_ISDIR(st.st_mode) ? 0 : st.st_mtim.tv_nsec));
    g_autoptr(DIR) listing = S_ISDIR(st.st_mode) ? opendir(path) : NULL;
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));) {
        g_autofree char *inner = g_build_filename(path, entry->d_name, NULL);
        describe(inner, skipped, lines);
    }
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *description(const char *root)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_null_terminated(1, g_free, true);
    describe(root, strlen(root), lines);
    g_ptr_array_sort(lines, compare_lines);
    return g_strjoinv("\n", (char **)lines->pdata);
}

static void mount_stack(void)
{
    umount2("stack", MNT_DETACH);
    g_autofree char *folders = g_strconcat("lowerdir=", scene.lowers->str, NULL);
    mount_overlay("stack", folders);
}

static void assert_mirrored(void)
{
    mount_stack();
    g_autofree char *seen = description("view"), *stacked = description("stack");
    assert_string_equal(seen, stacked);
}

static char *random_path(GRand *random)
{
    GString *path = g_string_new("view");
    for (int depth = g_rand_int_range(random, 1, 4); depth > 0; depth--)
        g_string_append_printf(path, "/%c", g_rand_int_range(random, 'a', 'd'));
    return g_string_free(path, false);
}

static void overwrite(const char *path, int flags, guint32 bytes, off_t at)
{
    fp_autoclose int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | flags, 0644);
    (void)!pwrite(fd, &bytes, sizeof bytes, at);
}

/* Many of these fail, as the names are drawn blindly. */
static void change_something(GRand *random)
{
    g_autofree char *path = random_path(random), *other = random_path(random);
    guint32 number = g_rand_int(random);
    const mode_t modes[] = { 0, 0300, 0400, 0755, 0755, 02777 };
    switch (g_rand_int_range(random, 0, 18)) {
    case 0:
    case 1:
        overwrite(path, O_CREAT, number, 0);
        break;
    case 2:
        overwrite(path, 0, number, number % 20000);
        break;
    case 3:
    case 4:
        mkdir(path, 0755);
        break;
    case 5:
        fp_remove_tree(AT_FDCWD, path);
        break;
    case 6:
        fp_remove_tree(AT_FDCWD, path);
        mkdir(path, 0700);
        break;
    case 7:
    case 8:
        rename(path, other);
        break;
    case 9:
        renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE);
        break;
    case 10:
        (void)!link(path, other);
        break;
    case 11:
        if (link(path, "view/alias") == 0)
            overwrite("view/alias", 0, number, 0);
        unlink("view/alias");
        break;
    case 12:
        (void)!symlink(number % 2 ? "nowhere" : "NOWHERE", path);
        break;
    case 13:
        mknod(path, (number % 2 ? S_IFIFO : S_IFSOCK) | 0600, 0);
        break;
    case 14:
        chmod(path, modes[number % G_N_ELEMENTS(modes)]);
        break;
    case 15:
        lsetxattr(path, "user.note", number % 2 ? "odd" : "eve", 3, 0);
        break;
    case 16:
        (void)!lchown(path, number % 3, number % 2);
        break;
    default:
        (void)!truncate(path, number % 9);
    }
}

static void follow_random_changes(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int layers = 0;
    for (int round = 0; round < 150; round++) {
        for (int left = g_rand_int_range(random, 1, 20); left > 0; left--)
            change_something(random);
        if (g_rand_int_range(random, 0, 5) == 0) {
            take_unconfirmed();
            fp_remove_tree(fp_state.layers_fd, scene.latest.text);
            continue;
        }
        layers += take();
        assert_mirrored();
        assert_int_equal(take(), 0);
    }
    assert_true(layers > 50);
}

static guint32 seed(void)
{
    const char *chosen = g_getenv("FORKPEN_SEED");
    return chosen ? (guint32)g_ascii_strtoull(chosen, NULL, 10) : 1;
}

static void random_changes_are_mirrored_from_notices(G_GNUC_UNUSED void **state)
{
    follow_random_changes(seed());
}

static void random_changes_are_mirrored_by_walking(G_GNUC_UNUSED void **state)
{
    fp_mirror_stop_watching(scene.mirror);
    follow_random_changes(seed() + 1);
}

static void takes_that_race_with_changes_catch_up(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed());
    for (int round = 0; round < 5; round++) {
        g_rand_set_seed(random, seed() * 5 + round);
        pid_t child = fork();
        if (child == 0) {
            for (int i = 0; i < 3000; i++)
                change_something(random);
            _exit(0);
        }
        for (int takes = 0; waitpid(child, NULL, takes < 60 ? WNOHANG : 0) == 0;)
            takes += take();
        take();
        assert_mirrored();
    }
}

static void await_next_tick(void)
{
    struct timespec start, now;
    clock_gettime(CLOCK_REALTIME, &start);
    do
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
    while (now.tv_sec * 1e9 + now.tv_nsec <= start.tv_sec * 1e9 + start.tv_nsec + 1e3);
}

static void follow_a_mapping(void)
{
    overwrite("view/mapped", O_CREAT, 0, 0);
    take();
    await_next_tick();
    assert_int_equal(take(), 0);
    /* Another process opens it: the mirror disregards its own opens. */
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(open("view/mapped", O_RDWR));
    int status;
    waitpid(child, &status, 0);
    volatile char *page = mmap(NULL, 4, PROT_WRITE, MAP_SHARED, WEXITSTATUS(status), 0);
    close(WEXITSTATUS(status));
    for (int i = 1; i < 4; i++) {
        await_next_tick();
        assert_int_equal(take(), 0);
        assert_int_equal(take(), 0);
        *page = (char)i;
        assert_int_equal(take(), 1);
        assert_mirrored();
    }
    *page = 9;
    munmap((void *)page, 4);
    assert_int_equal(take(), 1);
    assert_mirrored();
}

static void writes_through_a_mapping_are_taken(G_GNUC_UNUSED void **state)
{
    follow_a_mapping();
}

static void writes_through_a_mapping_are_taken_by_walking(G_GNUC_UNUSED void **state)
{
    fp_mirror_stop_watching(scene.mirror);
    follow_a_mapping();
}

static void holes_and_hard_links_are_kept_apart_from_the_live_file(G_GNUC_UNUSED void **state)
{
    sh("cd view && echo x > one && truncate -s 1T one && ln one a/two");
    take();
    mount_stack();
    sh("echo y > view/one && cd state/layers/%s/project && test one -ef a/two && "
       "test $(stat -c %%s,%%h one) = 1099511627776,2 && test $(stat -c %%b one) -lt 1000",
       scene.latest.text);
}

static int descend(const char *top, int levels, bool create)
{
    int folder = open(top, O_PATH | O_CLOEXEC);
    while (levels-- > 0) {
        fp_autoclose int parent = folder;
        if (create)
            mkdirat(parent, "deep", 0700);
        folder = openat(parent, "deep", O_PATH | O_CLOEXEC);
    }
    return folder;
}

static void depth_is_no_obstacle(G_GNUC_UNUSED void **state)
{
    fp_autoclose int bottom = descend("view", 1200, true), middle = descend("view", 100, false);
    assert_return_code(fchmodat(middle, "deep", 0, 0), errno);
    take();
    assert_return_code(symlinkat("x", bottom, "last"), errno);
    take();
    mount_stack();
    fp_autoclose int copied = descend("stack", 1200, false);
    assert_return_code(faccessat(copied, "last", F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS), errno);
}

static void a_take_looks_only_at_what_changed(G_GNUC_UNUSED void **state)
{
    take();
    if (!scene.mirror->notices)
        skip();
    sh("cd view && mkdir many && cd many && seq 2000 | xargs touch");
    take();
    sh("echo x > view/many/7");
    assert_int_equal(take(), 1);
    assert_int_equal(scene.mirror->size, 3);
    sh("cd state/layers/%s && test $(find . -type f) = ./project/many/7", scene.latest.text);
}

static void changes_beyond_the_kernels_queue_are_taken(G_GNUC_UNUSED void **state)
{
    take();
    overwrite("view/first", O_CREAT, 0, 0);
    for (int i = 0; i < 17000; i++) {
        g_autofree char *name = g_strdup_printf("view/%d", i);
        assert_return_code(link("view/first", name) | unlink(name), errno);
    }
    overwrite("view/last", O_CREAT, 1, 0);
    take();
    assert_mirrored();
}

static int write_proc(const char *path, const char *text)
{
    fp_autoclose int fd = open(path, O_WRONLY | O_CLOEXEC);
    return write(fd, text, strlen(text)) < 0 ? -1 : 0;
}

static int enter_namespaces(void)
{
    g_autofree char *uids = g_strdup_printf("%u %u 1", geteuid(), geteuid());
    g_autofree char *gids = g_strdup_printf("%u %u 1", getegid(), getegid());
    if (geteuid() != 0 &&
        (unshare(CLONE_NEWUSER) < 0 || write_proc("/proc/self/setgroups", "deny") < 0 ||
         write_proc("/proc/self/uid_map", uids) < 0 || write_proc("/proc/self/gid_map", gids) < 0))
        return -1;
    return unshare(CLONE_NEWNS) < 0 ? -1 : mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

#define mirror_test(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        mirror_test(random_changes_are_mirrored_from_notices),
        mirror_test(random_changes_are_mirrored_by_walking),
        mirror_test(takes_that_race_with_changes_catch_up),
        mirror_test(writes_through_a_mapping_are_taken),
        mirror_test(writes_through_a_mapping_are_taken_by_walking),
        mirror_test(holes_and_hard_links_are_kept_apart_from_the_live_file),
        mirror_test(depth_is_no_obstacle),
        mirror_test(a_take_looks_only_at_what_changed),
        mirror_test(changes_beyond_the_kernels_queue_are_taken),
    };
    if (enter_namespaces() < 0) {
        perror("enter a mount namespace");
        return 1;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
