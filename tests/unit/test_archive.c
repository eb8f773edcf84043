#include "support.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(links_modes_and_names_survive_each_format),
        scratch_test(random_trees_survive_a_tar),
        scratch_test(holes_take_no_room),
        scratch_test(nothing_is_written_outside),
        scratch_test(too_much_and_too_little_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
