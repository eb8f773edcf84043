/* Replays each target's seeds, among them every input that has found a fault. */
#include "../unit/support.h"
#include "database/db.h"
#include "runner.h"

static void replay(void **state)
{
    const fuzz_target *target = *state;
    g_autoptr(GPtrArray) seeds = fuzz_seeds(target);
    assert_true(seeds->len > 0);
    for (guint i = 0; i < seeds->len; i++) {
        const GString *seed = seeds->pdata[i];
        if (!fuzz_run(target, seed->str, seed->len) && i == 0)
            fail_msg("the first seed was refused: %s", fuzz_err->message);
    }
}

int main(void)
{
    size_t count = fuzz_targets()->len;
    g_autofree char *folder = g_dir_make_tmp("forkpen-unit-XXXXXX", NULL);
    g_autofree struct CMUnitTest *tests = g_new(struct CMUnitTest, count);
    for (size_t i = 0; i < count; i++) {
        fuzz_target *target = fuzz_targets()->pdata[i];
        tests[i] = (struct CMUnitTest){ target->name, replay, .initial_state = target };
    }
    fuzz_start(folder);
    int failed = _cmocka_run_group_tests("fuzz", tests, count, NULL, NULL);
    fp_db_close();
    return fp_remove_tree(AT_FDCWD, folder) < 0 || failed;
}
