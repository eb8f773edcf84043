#include "support.h"

#include <string.h>

#include "base/files.h"
#include "limits/userns.h"

/* The obstacle on a machine that allows user namespaces until `change` is made to its /proc. */
static const char *obstacle_after(int uid, const char *change)
{
    sh("rm -rf proc && mkdir -p proc/self proc/sys/user proc/sys/kernel && cd proc && "
       "printf 'Name:\\tx\\nUid:\\t%d\\t0\\n' >self/status && "
       "echo 100 >sys/user/max_user_namespaces && %s",
       uid, change);
    fp_autoclose int proc = open("proc", O_PATH | O_CLOEXEC);
    return fp_userns_obstacle(proc);
}

static void names_each_obstacle_with_its_fix(void **state)
{
    (void)state;
    static const struct {
        const char *change, *fix;
        bool stops_root;
    } cases[] = {
        { "rm sys/user/*", "CONFIG_USER_NS", true },
        { "echo 0 >sys/user/max_user_namespaces", "user.max_user_namespaces=", true },
        { "echo 0 >sys/kernel/unprivileged_userns_clone", "unprivileged_userns_clone=1", false },
        { "echo 1 >sys/kernel/apparmor_restrict_unprivileged_userns", "doctor --fix", false },
        { "printf 'Seccomp:\\t2\\n' >>self/status", "seccomp=unconfined", true },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *advice = obstacle_after(1000, cases[i].change);
        assert_true(advice && strstr(advice, cases[i].fix));
        assert_int_equal(obstacle_after(0, cases[i].change) != NULL, cases[i].stops_root);
    }
}

static void settings_that_allow_them_are_no_obstacle(void **state)
{
    (void)state;
    assert_null(obstacle_after(1000, "echo 1 >sys/kernel/unprivileged_userns_clone && "
                                     "echo 0 >sys/kernel/apparmor_restrict_unprivileged_userns && "
                                     "printf 'Seccomp:\\t0\\n' >>self/status"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(names_each_obstacle_with_its_fix),
        scratch_test(settings_that_allow_them_are_no_obstacle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
