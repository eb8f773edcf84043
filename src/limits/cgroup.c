/*
 * A memory cgroup is dear to make, and once removed it lingers in the kernel for as long as any
 * cached page is charged to it. So one that ends as good as new serves the next sandbox.
 */
#include "limits/cgroup.h"

#include <math.h>
#include <stdlib.h>

#include "base/files.h"
#include "limits/hierarchy.h"
#include "limits/kernel_text.h"

enum {
    MAX_SPARES = 8,
    CPU_PERIOD_US = 100 * 1000,
    MAX_LEFTOVER_SHARE = 64, /* a spare may still be charged this fraction of its limit */
};

struct fp_cgroup {
    char name[16];
    fp_limits limits;
    int64_t keepers;
    fp_cgroup_entrance entrance;
    int folders[FP_CONTROLLER_COUNT];
    /* Read after every command, so they stay open. */
    int memory_events;
    int memory_charged;
    int pids_events;
    int pids_current;
};

static GMutex spares_lock;
static GQueue spares = G_QUEUE_INIT;

static bool is_v2(void)
{
    return fp_hierarchy.version == 2;
}

static void destroy(fp_cgroup *cgroup)
{
    for (size_t i = 0; i < cgroup->entrance.task_file_count; i++)
        fp_close(&cgroup->entrance.task_files[i]);
    fp_close(&cgroup->memory_events);
    fp_close(&cgroup->memory_charged);
    fp_close(&cgroup->pids_events);
    fp_close(&cgroup->pids_current);
    for (fp_controller i = 0; i < FP_CONTROLLER_COUNT; i++) {
        if (cgroup->folders[i] >= 0)
            unlinkat(fp_hierarchy.parents[i], cgroup->name, AT_REMOVEDIR);
        fp_close(&cgroup->folders[i]);
    }
    g_free(cgroup);
}

void fp_cgroups_start(void)
{
    fp_limits_defaults(); /* while the server is still under its caller's limits */
    fp_hierarchy_open();
}

void fp_cgroups_stop(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares_lock);
    g_queue_clear_full(&spares, (GDestroyNotify)destroy);
    fp_hierarchy_close();
}

const char *fp_cgroups_mechanism(void)
{
    static const char *const names[] = { "rlimits", "cgroup1", "cgroup2" };
    return names[fp_hierarchy.version];
}

bool fp_cgroups_limit_cpus(void)
{
    return fp_hierarchy.parents[FP_CPU_CONTROLLER] >= 0;
}

static int add_controller(fp_cgroup *cgroup, fp_controller controller)
{
    int parent = fp_hierarchy.parents[controller];
    bool is_new = mkdirat(parent, cgroup->name, 0755) == 0;
    if (!is_new && errno != EEXIST)
        return -1;
    int folder = openat(parent, cgroup->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cgroup->folders[controller] = folder;
    if (folder < 0 || !is_new)
        return folder;
    fp_cgroup_entrance *entrance = &cgroup->entrance;
    if (is_v2())
        return entrance->folder = folder;
    int tasks = openat(folder, "tasks", O_WRONLY | O_CLOEXEC);
    entrance->task_files[entrance->task_file_count++] = tasks;
    return tasks < 0 ? -1 : folder;
}

static int open_counter(int folder, const char *name, int *fd)
{
    return *fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
}

/* Swap must not stretch the limit. A kernel that does not count swap lacks the first choice. */
static int limit_swap(int folder, int64_t memory)
{
    int status = is_v2() ? fp_kernel_write(folder, "memory.swap.max", "0")
                         : fp_kernel_write_number(folder, "memory.memsw.limit_in_bytes", memory);
    if (status == 0 || errno != ENOENT)
        return status;
    return is_v2() ? 0 : fp_kernel_write(folder, "memory.swappiness", "0");
}

static int limit_memory(fp_cgroup *cgroup)
{
    int64_t memory = cgroup->limits.memory;
    int folder = add_controller(cgroup, FP_MEMORY_CONTROLLER);
    if (folder < 0 ||
        open_counter(folder, is_v2() ? "memory.events" : "memory.oom_control",
                     &cgroup->memory_events) < 0 ||
        open_counter(folder, is_v2() ? "memory.current" : "memory.usage_in_bytes",
                     &cgroup->memory_charged) < 0)
        return -1;
    if (!memory)
        return 0;
    if (fp_kernel_write_number(folder, is_v2() ? "memory.max" : "memory.limit_in_bytes", memory) <
        0)
        return -1;
    /* v1 inherits the choice to hang rather than kill. */
    if (!is_v2() && fp_kernel_write(folder, "memory.oom_control", "0") < 0)
        return -1;
    return limit_swap(folder, memory);
}

static int64_t pids_with_init(const fp_cgroup *cgroup)
{
    return cgroup->limits.pids ? cgroup->limits.pids + 1 + cgroup->keepers : 0;
}

void fp_cgroup_allow_keepers(fp_cgroup *cgroup, int64_t count)
{
    bool changed = count != cgroup->keepers;
    cgroup->keepers = count;
    if (changed && fp_hierarchy.version && cgroup->limits.pids)
        fp_kernel_write_number(cgroup->folders[FP_PIDS_CONTROLLER], "pids.max",
                               pids_with_init(cgroup));
}

int64_t fp_cgroup_process_rlimit(const fp_cgroup *cgroup)
{
    return fp_hierarchy.version ? 0 : pids_with_init(cgroup);
}

static int limit_pids(fp_cgroup *cgroup)
{
    int64_t pids = pids_with_init(cgroup);
    int folder = add_controller(cgroup, FP_PIDS_CONTROLLER);
    if (folder < 0 || open_counter(folder, "pids.events", &cgroup->pids_events) < 0 ||
        open_counter(folder, "pids.current", &cgroup->pids_current) < 0)
        return -1;
    return pids ? fp_kernel_write_number(folder, "pids.max", pids) : 0;
}

static int limit_cpus(fp_cgroup *cgroup)
{
    if (cgroup->limits.cpus == 0 || !fp_cgroups_limit_cpus())
        return 0;
    int64_t quota = llround(MIN(cgroup->limits.cpus, g_get_num_processors()) * CPU_PERIOD_US);
    int folder = add_controller(cgroup, FP_CPU_CONTROLLER);
    if (folder < 0)
        return -1;
    /* v1 refuses a quota above an ancestor's, which then is the one that holds. */
    if (!is_v2())
        return fp_kernel_write_number(folder, "cpu.cfs_quota_us", quota) < 0 && errno != EINVAL ? -1
                                                                                                : 0;
    /* It costs every sandbox something, so it is off until one needs it. */
    if (fp_kernel_write(folder, "../cgroup.subtree_control", "+cpu") < 0)
        return -1;
    return fp_kernel_write_number(folder, "cpu.max", quota);
}

static int count_cpu_time(fp_cgroup *cgroup)
{
    if (cgroup->limits.cpu_time_s == 0 || fp_hierarchy.parents[FP_CPUACCT_CONTROLLER] < 0)
        return 0;
    return add_controller(cgroup, FP_CPUACCT_CONTROLLER);
}

static bool limits_cpu(const fp_limits *limits)
{
    return limits->cpus > 0 || limits->cpu_time_s > 0;
}

static fp_cgroup *take_spare(const fp_limits *limits)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares_lock);
    for (GList *link = spares.head; link && !limits_cpu(limits); link = link->next) {
        fp_cgroup *spare = link->data;
        if (spare->limits.memory == limits->memory && spare->limits.pids == limits->pids) {
            g_queue_delete_link(&spares, link);
            return spare;
        }
    }
    return NULL;
}

fp_cgroup *fp_cgroup_new(const fp_limits *limits, fp_error *err)
{
    static int serial;
    fp_cgroup *cgroup = take_spare(limits);
    if (cgroup)
        return cgroup;
    cgroup = g_new(fp_cgroup, 1);
    *cgroup = (fp_cgroup){ .limits = *limits,
                           .entrance.folder = -1,
                           .folders = { -1, -1, -1, -1 },
                           .memory_events = -1,
                           .memory_charged = -1,
                           .pids_events = -1,
                           .pids_current = -1 };
    snprintf(cgroup->name, sizeof cgroup->name, "%u", (unsigned)g_atomic_int_add(&serial, 1));
    if (fp_hierarchy.version && (limit_memory(cgroup) < 0 || limit_pids(cgroup) < 0 ||
                                 limit_cpus(cgroup) < 0 || count_cpu_time(cgroup) < 0)) {
        fp_error_set_errno(err, "make a cgroup for the sandbox");
        g_clear_pointer(&cgroup, destroy);
    }
    return cgroup;
}

const fp_cgroup_entrance *fp_cgroup_entrance_of(const fp_cgroup *cgroup)
{
    return &cgroup->entrance;
}

/* With the key "", the number that the file starts with. -1 if it cannot be read. */
static int64_t read_counter(int fd, const char *key)
{
    fp_kernel_text file;
    return fp_kernel_reread(fd, &file) ? fp_kernel_field(file.text, key) : -1;
}

static bool is_as_new(const fp_cgroup *cgroup)
{
    return !limits_cpu(&cgroup->limits) && cgroup->keepers == 0 &&
           read_counter(cgroup->pids_current, "") == 0 && !fp_cgroup_ran_out_of_memory(cgroup) &&
           fp_cgroup_refused_processes(cgroup) == 0 &&
           read_counter(cgroup->memory_charged, "") <= cgroup->limits.memory / MAX_LEFTOVER_SHARE;
}

void fp_cgroup_free(fp_cgroup *cgroup)
{
    if (cgroup && is_as_new(cgroup)) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares_lock);
        g_queue_push_head(&spares, cgroup);
        cgroup = spares.length > MAX_SPARES ? g_queue_pop_tail(&spares) : NULL;
    }
    if (cgroup)
        destroy(cgroup);
}

bool fp_cgroup_ran_out_of_memory(const fp_cgroup *cgroup)
{
    return read_counter(cgroup->memory_events, "oom_kill ") > 0;
}

int64_t fp_cgroup_refused_processes(const fp_cgroup *cgroup)
{
    return read_counter(cgroup->pids_events, "max ");
}

int64_t fp_cgroup_memory(const fp_cgroup *cgroup)
{
    fp_kernel_text stat;
    int folder = cgroup->folders[FP_MEMORY_CONTROLLER];
    if (folder < 0 || !fp_kernel_read(folder, "memory.stat", &stat))
        return -1;
    return fp_kernel_field(stat.text, is_v2() ? "anon " : "rss ") +
           fp_kernel_field(stat.text, "shmem ") + fp_kernel_field(stat.text, "swap ");
}

double fp_cgroup_cpu_time(const fp_cgroup *cgroup)
{
    fp_kernel_text stat;
    int folder = cgroup->folders[FP_CPUACCT_CONTROLLER];
    if (folder < 0 || !fp_kernel_read(folder, is_v2() ? "cpu.stat" : "cpuacct.usage", &stat))
        return -1;
    return is_v2() ? fp_kernel_field(stat.text, "usage_usec ") / 1e6
                   : fp_kernel_field(stat.text, "") / 1e9;
}
