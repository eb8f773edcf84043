#include "support.h"

#include <malloc.h>

#include "base/archive.h"
#include "base/files.h"

static void pack(const char *folder, const char *file, fp_archive_format format, bool as_layer)
{
    fp_error err;
    fp_autoclose int dir = open(folder, O_PATH | O_CLOEXEC);
    fp_autoclose int out = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    g_autoptr(fp_packer) packer = fp_packer_new(out, format, &err);
    assert_ok(fp_packer_add_tree(packer, dir, &(fp_pack_options){ .as_layer = as_layer }, &err),
              err);
    assert_ok(fp_packer_finish(packer, &err), err);
}

static int unpack(const char *file, fp_archive_limits limits, fp_error *err)
{
    sh("chmod -R u+rwX out 2>/dev/null; rm -rf out; mkdir out");
    fp_autoclose int dir = open("out", O_PATH | O_CLOEXEC);
    fp_autoclose int in = open(file, O_RDONLY | O_CLOEXEC);
    return fp_archive_unpack(in, dir, limits, err);
}

static void assert_same_trees(void)
{
    sh("list() { (cd $1; find . -mindepth 1 -printf '%%y %%m %%p %%l\\n' | sort); }\n"
       "list in >a; list out >b; diff a b && diff -r --no-dereference in out");
}

static void links_modes_and_names_survive_each_format(G_GNUC_UNUSED void **state)
{
    fp_error err;
    sh("mkdir -p in/d/empty in/ro; cd in; ln -s d l; echo hi >t.sh; chmod 755 t.sh\n"
       "echo x >'d/caf\xc3\xa9 a,b:c'; echo y >ro/f; chmod 555 ro; ln t.sh again");
    for (fp_archive_format format = FP_TAR; format <= FP_ZIP; format++) {
        pack("in", "packed", format, false);
        assert_ok(unpack("packed", (fp_archive_limits){ 0 }, &err), err);
        assert_same_trees();
    }
}

static void random_trees_survive_a_tar(G_GNUC_UNUSED void **state)
{
    static const char *const names[] = { "a", "b b", "\xff\xfe", "e\xcc\x81", "-n", "\xc3\xa9" };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    fp_error err;
    for (int round = 0; round < 5; round++) {
        g_autoptr(GString) script = g_string_new("rm -rf in; mkdir in; cd in; exec 2>/dev/null\n");
        for (int i = 0; i < 20; i++) {
            static const char *const makers[] = { "mkdir", "seq 9999 >", "ln -s ../x\xff",
                                                  "truncate -s 3M" };
            g_string_append_printf(script, "%s '.", makers[g_rand_int_range(random, 0, 4)]);
            for (int depth = g_rand_int_range(random, 1, 3); depth > 0; depth--)
                g_string_append_printf(script, "/%s", names[g_rand_int_range(random, 0, 6)]);
            g_string_append(script, "'\n");
        }
        sh("%s true", script->str);
        pack("in", "packed", FP_TAR_ZST, false);
        assert_ok(unpack("packed", (fp_archive_limits){ 0 }, &err), err);
        assert_same_trees();
    }
}

static void holes_take_no_room(G_GNUC_UNUSED void **state)
{
    fp_error err;
    sh("mkdir in; echo a >in/f; truncate -s 30M in/f; echo b >>in/f; truncate -s 60M in/f");
    pack("in", "packed", FP_TAR, false);
    assert_ok(unpack("packed", (fp_archive_limits){ 0 }, &err), err);
    sh("cmp in/f out/f && test $(du -k packed out | awk '{n += $1} END {print n}') -lt 1000");
}

static void nothing_is_written_outside(G_GNUC_UNUSED void **state)
{
    static const char *const makers[] = {
        "tar -cPf t.tar --transform 's,^f,../outside/f,' f",
        "tar -cPf t.tar --transform \"s,^f,$PWD/outside/f,\" f",
        "tar -cf t.tar --transform 's,^f,l/f,' l f",
        "tar -cPf t.tar --transform 's,^f,../f,RS' f twin",
        "tar -cf t.tar --transform 's,^f,l/kept,RS' l f twin",
    };
    fp_error err;
    sh("mkdir outside; echo 1 >f; ln f twin; ln -s $PWD/outside l; touch outside/kept");
    for (size_t i = 0; i < G_N_ELEMENTS(makers); i++) {
        sh("%s", makers[i]);
        assert_int_equal(unpack("t.tar", (fp_archive_limits){ 0 }, &err), -1);
        sh("test $(ls outside) = kept && test ! -e out/twin");
    }
    sh("tar -cf t.tar l f twin");
    assert_ok(unpack("t.tar", (fp_archive_limits){ 0 }, &err), err);
}

static void too_much_and_too_little_are_refused(G_GNUC_UNUSED void **state)
{
    fp_error err;
    sh("mkdir in; head -c 900000 /dev/urandom >in/f; touch in/g");
    pack("in", "packed", FP_TAR_ZST, false);
    assert_int_equal(unpack("packed", (fp_archive_limits){ .max_bytes = 1000 }, &err), -1);
    assert_int_equal(err.code, FP_TOO_LARGE);
    assert_int_equal(unpack("packed", (fp_archive_limits){ .max_entries = 1 }, &err), -1);
    assert_int_equal(err.code, FP_TOO_LARGE);
    sh("truncate -s 500000 packed");
    assert_int_equal(unpack("packed", (fp_archive_limits){ 0 }, &err), -1);
    assert_int_equal(err.code, FP_CORRUPT);
}

static void a_hole_at_the_end_is_read_as_zeros(G_GNUC_UNUSED void **state)
{
    fp_error err;
    fp_archive_entry entry;
    sh("mkdir in; echo a >in/f; truncate -s 3M in/f in/g");
    pack("in", "packed", FP_TAR, false);
    fp_autoclose int in = open("packed", O_RDONLY | O_CLOEXEC);
    g_autoptr(fp_unpacker) unpacker = fp_unpacker_new(in, (fp_archive_limits){ 0 }, &err);
    while (fp_unpacker_next(unpacker, &entry, &err) > 0) {
        char piece[5000];
        fp_autoclose int out = open(entry.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        for (ssize_t got; (got = fp_unpacker_read(unpacker, piece, sizeof piece, &err)) > 0;)
            assert_int_equal(fp_write_all(out, piece, (size_t)got), 0);
    }
    sh("cmp f in/f && cmp g in/g");
}

static void one_changed_byte_is_noticed(G_GNUC_UNUSED void **state)
{
    fp_error err;
    sh("mkdir in; head -c 900000 /dev/urandom >in/f");
    pack("in", "packed", FP_TAR_ZST, false);
    assert_ok(unpack("packed", (fp_archive_limits){ 0 }, &err), err);
    fp_autoclose int file = open("packed", O_RDWR | O_CLOEXEC);
    unsigned char byte;
    assert_int_equal(pread(file, &byte, 1, 450000), 1);
    byte++;
    assert_int_equal(pwrite(file, &byte, 1, 450000), 1);
    assert_int_equal(unpack("packed", (fp_archive_limits){ 0 }, &err), -1);
    assert_int_equal(err.code, FP_CORRUPT);
}

static void only_a_layer_may_end_with_its_last_file(G_GNUC_UNUSED void **state)
{
    const fp_archive_limits layer = { .may_lack_end = true };
    fp_error err;
    sh("printf 12345 >f; tar --format=ustar -cf whole f");
    for (int size = 516; size <= 518; size++) {
        sh("head -c %d whole >cut", size);
        assert_int_equal(unpack("cut", (fp_archive_limits){ 0 }, &err), -1);
        assert_int_equal(unpack("cut", layer, &err), size < 517 ? -1 : 0);
    }
    sh("cmp f out/f");
}

static void a_packer_that_is_given_up_leaves_nothing(G_GNUC_UNUSED void **state)
{
    fp_error err;
    fp_autoclose int out = open("packed", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct mallinfo2 before = mallinfo2();
    for (int i = 0; i < 30; i++) {
        g_autoptr(fp_packer) packer = fp_packer_new(out, (fp_archive_format)(i % 3), &err);
        assert_ok(fp_packer_add_data(packer, "f", 0600, "x", 1, &err), err);
    }
    struct mallinfo2 after = mallinfo2();
    assert_true(after.uordblks + after.hblkhd < before.uordblks + before.hblkhd + (1 << 20));
    sh("test ! -s packed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(links_modes_and_names_survive_each_format),
        scratch_test(random_trees_survive_a_tar),
        scratch_test(holes_take_no_room),
        scratch_test(nothing_is_written_outside),
        scratch_test(too_much_and_too_little_are_refused),
        scratch_test(a_hole_at_the_end_is_read_as_zeros),
        scratch_test(one_changed_byte_is_noticed),
        scratch_test(only_a_layer_may_end_with_its_last_file),
        scratch_test(a_packer_that_is_given_up_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
