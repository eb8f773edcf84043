#include "limits/limits.h"

#include <inttypes.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/state.h"
#include "limits/cgroup.h"
#include "limits/hierarchy.h"
#include "limits/own_cgroup.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define MIN_MEMORY (4 * MIB) /* init and a small program */
#define MIN_CPUS 0.01        /* the kernel's smallest quota */
#define MAX_PIDS 4000000     /* the kernel numbers no more than 2^22 */
#define MIN_OPEN_FILES 4     /* the standard streams and a library to load */

const char *fp_limit_name(fp_limit limit)
{
    static const char *const names[] = {
        [FP_LIMIT_TIMEOUT] = "timeout",       [FP_LIMIT_IDLE_TIMEOUT] = "idle_timeout",
        [FP_LIMIT_CPU_TIME] = "cpu_time",     [FP_LIMIT_CPUS] = "cpus",
        [FP_LIMIT_MEMORY] = "memory",         [FP_LIMIT_PIDS] = "pids",
        [FP_LIMIT_OPEN_FILES] = "open_files", [FP_LIMIT_DISK] = "disk",
    };
    return names[limit];
}

static int64_t hard_limit(int resource)
{
    struct rlimit limit = { .rlim_max = RLIM_INFINITY };
    getrlimit(resource, &limit);
    return (int64_t)MIN(limit.rlim_max, (rlim_t)INT64_MAX);
}

int64_t fp_machine_memory(void)
{
    int64_t installed = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t allowed = fp_own_memory_limit();
    return MIN(installed, allowed);
}

/* Half of the machine; but a small one has to give more for a compiler to fit. */
static int64_t default_memory(void)
{
    int64_t total = fp_machine_memory();
    return MAX(total / 2, MIN(total / 4 * 3, 2 * GIB)) / MIB * MIB;
}

static int64_t default_disk(void)
{
    struct statvfs fs = { 0 };
    fstatvfs(fp_state.fd, &fs);
    int64_t half_of_free = (int64_t)(fs.f_bavail * fs.f_frsize / 2);
    return CLAMP(half_of_free, 64 * MIB, 64 * GIB) / MIB * MIB;
}

const fp_limits *fp_limits_defaults(void)
{
    static fp_limits defaults;
    static gsize chosen;
    if (g_once_init_enter(&chosen)) {
        defaults.memory = default_memory();
        defaults.pids = MIN(4096, hard_limit(RLIMIT_NPROC) / 2);
        defaults.disk = MIN(default_disk(), hard_limit(RLIMIT_FSIZE));
        g_once_init_leave(&chosen, 1);
    }
    return &defaults;
}

static int check_cpus(double cpus, fp_error *err)
{
    if (cpus > 0 && cpus < MIN_CPUS)
        return fp_fail(err, FP_INVALID_ARGS, "a limit of %g CPUs is too small; use %g or more",
                       cpus, MIN_CPUS);
    if (cpus != floor(cpus) && !fp_cgroups_limit_cpus())
        return fp_fail(err, FP_UNSUPPORTED,
                       "a limit of %g CPUs needs the cpu cgroup controller; "
                       "use a whole number, or see `forkpen doctor`",
                       cpus);
    return 0;
}

static int check_count(const char *what, int64_t count, int64_t least, int64_t most, fp_error *err)
{
    if (count >= least && count <= most)
        return 0;
    return fp_fail(err, count < least ? FP_INVALID_ARGS : FP_UNSUPPORTED,
                   "a limit of %" PRId64 " %s is not possible here; use %" PRId64 " to %" PRId64,
                   count, what, least, most);
}

int fp_limits_complete(fp_limits *limits, fp_error *err)
{
    if (limits->memory && limits->memory < MIN_MEMORY)
        return fp_fail(err, FP_INVALID_ARGS,
                       "a memory limit of %" PRId64 " bytes is too small; use 4MiB or more",
                       limits->memory);
    if (check_cpus(limits->cpus, err) < 0 ||
        (limits->pids && check_count("processes", limits->pids, 1, MAX_PIDS, err) < 0) ||
        (limits->open_files && check_count("open files", limits->open_files, MIN_OPEN_FILES,
                                           hard_limit(RLIMIT_NOFILE), err) < 0))
        return -1;
    const fp_limits *defaults = fp_limits_defaults();
    limits->memory = limits->memory ? limits->memory : defaults->memory;
    limits->pids = limits->pids ? limits->pids : defaults->pids;
    limits->disk = limits->disk ? limits->disk : defaults->disk;
    return 0;
}

json_t *fp_limits_describe(void)
{
    const fp_limits *defaults = fp_limits_defaults();
    const struct {
        fp_limit limit;
        bool by_kernel;
        int64_t fallback;
    } rows[] = {
        { FP_LIMIT_TIMEOUT, false },
        { FP_LIMIT_IDLE_TIMEOUT, false },
        { FP_LIMIT_CPU_TIME, false },
        { FP_LIMIT_CPUS, true },
        { FP_LIMIT_MEMORY, fp_hierarchy.version != 0, defaults->memory },
        { FP_LIMIT_PIDS, true, defaults->pids },
        { FP_LIMIT_OPEN_FILES, true },
        { FP_LIMIT_DISK, false, defaults->disk },
    };
    json_t *described = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        json_object_set_new(described, fp_limit_name(rows[i].limit),
                            json_pack("{so?ss}", "default",
                                      rows[i].fallback ? json_integer(rows[i].fallback) : NULL,
                                      "enforced", rows[i].by_kernel ? "kernel" : "polled"));
    return described;
}
