#include "support.h"

#include "base/files.h"
#include "limits/tree_walk.h"

#define MIB (1 << 20)

/* A deadline that has passed makes every step a slice of its own. */
static int64_t measure(const char *path)
{
    fp_autoclose int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(fp_tree_walk) walk = fp_tree_walk_new(dir);
    while (!fp_tree_walk_advance(walk, 0))
        ;
    return fp_tree_walk_bytes(walk);
}

static void counts_blocks_once_and_follows_no_link(void **state)
{
    (void)state;
    sh("mkdir t elsewhere && head -c 2M /dev/urandom >elsewhere/big && cd t && "
       "head -c 1M /dev/urandom >a && ln a b && truncate -s 1G hole && "
       "ln -s ../elsewhere link && mkfifo fifo");
    assert_in_range(measure("t"), MIB + 3 * FP_ENTRY_BYTES, MIB + 8 * FP_ENTRY_BYTES);
}

static void sees_into_locked_folders_and_leaves_them_locked(void **state)
{
    (void)state;
    sh("mkdir -p t/a/b/c && for d in a a/b a/b/c; do head -c 1M /dev/urandom >t/$d/f; done && "
       "chmod 100 t/a/b/c && chmod 400 t/a/b && chmod 0 t/a");
    assert_in_range(measure("t"), 3 * MIB, 4 * MIB - 1);
    sh("for pair in a:0 a/b:400 a/b/c:100; do d=t/${pair%%:*}; "
       "[ $(stat -c %%a $d) = ${pair#*:} ] && chmod 700 $d || exit 1; done");
}

static void depth_needs_neither_long_paths_nor_many_descriptors(void **state)
{
    (void)state;
    const int depth = 3000;
    assert_int_equal(mkdir("t", 0700), 0);
    fp_autoclose int dir = open("t", O_PATH | O_CLOEXEC);
    for (int i = 0; i < depth; i++) {
        assert_int_equal(mkdirat(dir, "x", 0700) | mkdirat(dir, "y", 0700), 0);
        fp_autoclose int above = fp_take_fd(&dir);
        dir = openat(above, i % 2 ? "x" : "y", O_PATH | O_CLOEXEC);
    }
    fp_autoclose int top = open("t", O_PATH | O_CLOEXEC);
    g_autoptr(fp_tree_walk) walk = fp_tree_walk_new(top);
    while (!fp_tree_walk_advance(walk, 0)) {
        fp_autoclose int lowest_free = dup(top);
        assert_in_range(lowest_free, 0, top + 40);
    }
    assert_int_equal(fp_tree_walk_bytes(walk), 2 * depth * FP_ENTRY_BYTES);
}

/* Returns the bytes that it added. */
static int64_t grow(GRand *random, int dir, int depth)
{
    int64_t bytes = 0;
    for (int i = 0, count = g_rand_int_range(random, 1, 6); i < count; i++) {
        char name[] = { (char)('a' + i), '\0' };
        fp_autoclose int fd = -1;
        if (depth < 45 && (i == 0 ? g_rand_int_range(random, 0, 40) > 0 : depth < 2)) {
            assert_int_equal(mkdirat(dir, name, 0700), 0);
            fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
            bytes += grow(random, fd, depth + 1);
        } else {
            fd = openat(dir, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
            assert_int_equal(posix_fallocate(fd, 0, g_rand_int_range(random, 1, 20000)), 0);
            if (g_rand_boolean(random))
                assert_int_equal(linkat(dir, name, dir, (char[]){ name[0], '2', '\0' }, 0), 0);
        }
        struct stat st;
        assert_int_equal(fchmod(fd, g_rand_int_range(random, 0, 8) << 6) | fstat(fd, &st), 0);
        bytes += MAX(st.st_blocks * 512, FP_ENTRY_BYTES);
    }
    return bytes;
}

static void random_trees_add_up(void **state)
{
    (void)state;
    for (guint32 seed = 0; seed < 5; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autofree char *name = g_strdup_printf("t%u", seed);
        assert_int_equal(mkdir(name, 0700), 0);
        fp_autoclose int dir = open(name, O_PATH | O_CLOEXEC);
        int64_t expected = grow(random, dir, 0);
        assert_int_equal(measure(name), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(counts_blocks_once_and_follows_no_link),
        scratch_test(sees_into_locked_folders_and_leaves_them_locked),
        scratch_test(depth_needs_neither_long_paths_nor_many_descriptors),
        scratch_test(random_trees_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
