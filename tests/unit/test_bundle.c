#include "support.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "assets/carry.h"
#include "base/files.h"

static char *random_path(GRand *random)
{
    static const char *const names[] = { "a", "b", "c", "a", "b", "c", "..", "." };
    GString *path = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 1, 4); count > 0; count--)
        g_string_append_printf(path, "%s%s", path->len ? "/" : "",
                               names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))]);
    return g_string_free(path, FALSE);
}

static fp_bundle *random_bundle(GRand *random)
{
    static const mode_t modes[] = { S_IFDIR, S_IFDIR, S_IFLNK, S_IFLNK, S_IFREG, S_IFREG | 04777 };
    fp_bundle *bundle = fp_bundle_new();
    for (int i = 0; i < 16; i++) {
        fp_error ignored;
        g_autofree char *path = random_path(random), *data = random_path(random);
        mode_t mode = modes[g_rand_int_range(random, 0, G_N_ELEMENTS(modes))];
        fp_bundle_put(bundle, path, mode, S_ISDIR(mode) ? NULL : g_string_new(data), &ignored);
    }
    return bundle;
}

/* The kernel is the judge of where a link leads. */
static void no_link_leads_out(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    g_autofree char *here = g_get_current_dir(), *root = g_build_filename(here, "root", NULL);
    unsigned followed = 0;
    for (int round = 0; round < 300; round++) {
        fp_error err;
        g_autoptr(fp_bundle) bundle = random_bundle(random);
        assert_int_equal(mkdir(root, 0700), 0);
        fp_autoclose int dir = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        assert_ok(fp_bundle_write(bundle, dir, &err), err);
        const fp_bundle_entry *entry;
        fp_bundle_foreach (bundle, entry) {
            g_autofree char *path = g_build_filename(root, entry->path, NULL);
            g_autofree char *real = realpath(path, NULL);
            followed += real && S_ISLNK(entry->mode);
            assert_true(!real || fp_path_within(real, root));
        }
        fp_remove_tree(AT_FDCWD, "root");
    }
    assert_true(followed > 30);
}

static void packing_loses_nothing(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 60; round++) {
        fp_error err;
        g_autoptr(fp_bundle) bundle = random_bundle(random);
        fp_autoclose int file = memfd_create("archive", MFD_CLOEXEC);
        assert_ok(fp_bundle_pack(bundle, "top", round % 2 ? FP_ZIP : FP_TAR, file, &err), err);
        lseek(file, 0, SEEK_SET);
        g_autoptr(fp_bundle) again = fp_bundle_read_archive(file, &err);
        assert_non_null(again);
        g_autofree char *top = fp_bundle_unwrap(&again);
        assert_string_equal(top, "top");
        assert_string_equal(fp_bundle_digest(again).text, fp_bundle_digest(bundle).text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(no_link_leads_out),
        scratch_test(packing_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
