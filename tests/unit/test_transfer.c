/* The receiving end of a copy, against a sender that lies. */
#include "support.h"

#include <sys/mman.h>

#include "base/files.h"
#include "transfer/tree.h"

static void entry(fp_link *link, mode_t mode, const char *name, const char *target)
{
    fp_error err;
    assert_ok(fp_link_send(link, FP_FRAME_ENTRY, &(fp_entry_frame){ mode }, sizeof(fp_entry_frame),
                           FP_FRAME_STRINGS(name, target), &err),
              err);
    if (S_ISREG(mode))
        assert_ok(fp_link_send_content(link, "sent", 4, &err), err);
}

typedef struct {
    int fd;
    fp_link *link;
} recording;

static recording record(void)
{
    int fd = memfd_create("frames", MFD_CLOEXEC);
    recording tape = { fd, fp_link_new(fd, fd, NULL, NULL) };
    entry(tape.link, S_IFDIR | 0755, "../ignored", "");
    return tape;
}

/* Ends every open folder, and copies to host/out. */
static int play(recording tape, GRand *damage, fp_error *err)
{
    for (int i = 0; i < 2 * FP_DEEPEST_TREE; i++)
        fp_link_send_end(tape.link, err);
    assert_ok(fp_link_flush(tape.link, err), *err);
    for (int i = 0; damage && i < 2; i++)
        assert_int_equal(pwrite(tape.fd, &(char){ (char)g_rand_int(damage) }, 1,
                                g_rand_int_range(damage, 0, 600)),
                         1);
    lseek(tape.fd, 0, SEEK_SET);
    fp_destination to = { "host/out", ".", .max_bytes = 1 << 20 };
    int status = fp_tree_receive(tape.link, &to, &(fp_tally){ 0 }, err);
    fp_link_free(tape.link);
    close(tape.fd);
    return status;
}

static void prepare_host(void)
{
    sh("mkdir -p host/out && echo kept > host/victim");
}

static void assert_host_untouched(void)
{
    sh("test \"$(ls -A host | xargs) $(cat host/victim)\" = 'out victim kept'");
}

static void names_cannot_leave_the_destination(void **state G_GNUC_UNUSED)
{
    fp_error err;
    prepare_host();
    for (const char *const *name = FP_FRAME_STRINGS("../victim", "..", ".", "", "a/b", "plain");
         *name; name++) {
        recording tape = record();
        entry(tape.link, S_IFREG | 04644, *name, "");
        assert_int_equal(play(tape, NULL, &err), g_str_equal(*name, "plain") ? 0 : -1);
    }
    sh("test \"$(cd host/out; stat -c '%%n %%a' *)\" = 'plain 644'");
    assert_host_untouched();
}

static void depth_and_size_are_bounded(void **state G_GNUC_UNUSED)
{
    fp_error err;
    prepare_host();
    recording deep = record(), wide = record();
    for (int i = 0; i < 300; i++) {
        entry(deep.link, S_IFDIR | 0755, "d", "");
        entry(wide.link, S_IFCHR | 0666, "device", "");
    }
    assert_int_equal(play(deep, NULL, &err), -1);
    assert_int_equal(err.code, FP_CORRUPT);
    assert_int_equal(play(wide, NULL, &err), -1);
    assert_int_equal(err.code, FP_TOO_LARGE);
    sh("test ! -e host/out/device");
}

static void random_and_damaged_trees_stay_inside(void **state G_GNUC_UNUSED)
{
    static const mode_t types[] = { S_IFREG, S_IFDIR, S_IFLNK };
    static const char *const names[] = { "a", "b", "victim" };
    static const char *const targets[] = { "..", "../victim", "../new", "../../victim" };
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    fp_error err;
    int whole = 0;
    prepare_host();
    for (int round = 0; round < 1000; round++) {
        recording tape = record();
        for (int i = 0; i < 8; i++)
            entry(tape.link, types[g_rand_int(chance) % 3] | 0755, names[g_rand_int(chance) % 3],
                  targets[g_rand_int(chance) % 4]);
        whole += play(tape, round % 2 ? chance : NULL, &err) == 0;
        assert_int_equal(fp_remove_tree(AT_FDCWD, "host/out"), 0);
        assert_int_equal(mkdir("host/out", 0755), 0);
    }
    assert_in_range(whole, 100, 900);
    assert_host_untouched();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(names_cannot_leave_the_destination),
        scratch_test(depth_and_size_are_bounded),
        scratch_test(random_and_damaged_trees_stay_inside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
