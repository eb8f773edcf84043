#include "base/files.h"
#include "isolate/protocol.h"
#include "limits/cpu_meter.h"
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

static void list_child_of_init(const char *name, long waited_ticks)
{
    sh("mkdir -p proc/2 && echo '2 (%s) S 1 0 0 0 0 0 0 0 0 0 0 0 %ld 0 20 0 1' >proc/2/stat", name,
       waited_ticks);
}

static void cpu_time_counts_whatever_the_keeper_was_called_before(G_GNUC_UNUSED void **state)
{
    static const char *const names[] = { FP_KEEPER_NAME G_STRINGIFY(FP_WAITING_KEEPER),
                                         "forkpen-init" };
    fp_error err;
    fp_limits limits = { .cpu_time_s = 1 };
    fp_cgroup *none = fp_cgroup_new(&limits, &err);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        list_child_of_init(names[i], 0);
        fp_autoclose int proc = open("proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        fp_watchdog_target target = { &limits, none, proc };
        fp_cpu_meter *meter = fp_cpu_meter_new(&target, false);
        list_child_of_init(FP_KEEPER_NAME "7", 2 * sysconf(_SC_CLK_TCK));
        assert_float_equal(fp_cpu_meter_read(meter, 7), 2, 0.01);
        fp_cpu_meter_free(meter);
    }
    fp_cgroup_free(none);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(memory_is_read_behind_any_number_of_groups),
        scratch_test(cpu_time_counts_whatever_the_keeper_was_called_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
