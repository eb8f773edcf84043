#include "base/files.h"
#include "limits/processes.h"
#include "support.h"

/* The kernel lists a process's groups, of which it allows 65,536, before its memory. */
static void memory_is_read_behind_any_number_of_groups(G_GNUC_UNUSED void **state)
{
    sh("mkdir -p proc/2 && cd proc/2 && echo '2 (a) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 1' >stat && "
       "{ printf 'Name:\\ta\\nGroups:\\t'; seq -s ' ' 1000000001 1000065536; "
       "printf 'RssAnon:\\t7 kB\\nVmPTE:\\t4 kB\\nVmSwap:\\t1 kB\\n'; } >status");
    fp_autoclose int proc = open("proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GArray) processes = fp_processes_list(proc);
    assert_int_equal(processes->len, 1);
    assert_int_equal(g_array_index(processes, fp_process, 0).private_memory, 8 << 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(memory_is_read_behind_any_number_of_groups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
