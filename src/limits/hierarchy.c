/*
 * The server makes one folder, `forkpen-ID`, beneath its own cgroup in each hierarchy. It lists
 * them in the state folder first, so that its successor finds them wherever that one is started.
 */
#include "limits/hierarchy.h"

#include <string.h>

#include "base/files.h"
#include "base/id.h"
#include "base/state.h"
#include "limits/kernel_text.h"
#include "limits/own_cgroup.h"
#include "limits/systemd.h"

#define RECORD "cgroups"
#define RECORD_FORMAT "forkpen cgroups 1"
#define PREFIX "forkpen-"
#define CONTROLLERS "+memory +pids"

enum {
    REMOVAL_PATIENCE_US = 500 * 1000
};

fp_cgroup_hierarchy fp_hierarchy = { .parents = { -1, -1, -1, -1 } };

static GString *made;    /* the same list, because the state folder may be deleted first */
static int vacated = -1; /* the v2 cgroup that the server left for a leaf beneath it */

/* A dead server's sandboxes may take a moment to die. */
static bool remove_cgroup(int parent, const char *name, gint64 deadline)
{
    g_autoptr(DIR) listing = fp_open_listing(parent, name);
    for (const struct dirent *entry; listing && (entry = fp_next_entry(listing));)
        if (entry->d_type == DT_DIR)
            remove_cgroup(dirfd(listing), entry->d_name, deadline);
    while (unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT) {
        if (errno != EBUSY || g_get_monotonic_time() > deadline)
            return false;
        g_usleep(1000);
    }
    return true;
}

static bool remove_listed(const char *list)
{
    g_auto(GStrv) lines = g_strsplit(list, "\n", -1);
    gint64 deadline = g_get_monotonic_time() + REMOVAL_PATIENCE_US;
    bool all_gone = true;
    for (char **line = lines; *line; line++) {
        g_autofree char *above = g_path_get_dirname(*line);
        g_autofree char *name = g_path_get_basename(*line);
        if (!g_str_has_prefix(name, PREFIX))
            continue;
        fp_autoclose int parent = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (parent >= 0 && !remove_cgroup(parent, name, deadline))
            all_gone = false;
    }
    return all_gone;
}

static void remove_recorded(void)
{
    g_autoptr(GString) record = fp_read_file(fp_state.fd, RECORD, 1 << 20);
    if (record && remove_listed(record->str))
        unlinkat(fp_state.fd, RECORD, 0);
}

static int make_recorded(const char *own, const char *name)
{
    if (!own || access(own, W_OK) < 0)
        return -1;
    g_autofree char *path = g_build_filename(own, name, NULL);
    made = made ? made : g_string_new(NULL);
    g_string_append_printf(made, "%s\n", path);
    /* A full disk is no reason to go without cgroups. */
    fp_autoclose int record =
        openat(fp_state.fd, RECORD, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (record >= 0)
        dprintf(record, "%s%s\n", lseek(record, 0, SEEK_END) ? "" : RECORD_FORMAT "\n", path);
    if (mkdir(path, 0755) < 0 && errno != EEXIST)
        return -1;
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool lists(int cgroup, const char *file, const char *controller)
{
    fp_kernel_text list;
    return fp_kernel_read(cgroup, file, &list) && fp_kernel_lists(list.text, controller);
}

static bool lists_needed(int cgroup, const char *file)
{
    return lists(cgroup, file, "memory") && lists(cgroup, file, "pids");
}

static bool is_ours_alone(int cgroup)
{
    fp_kernel_text members;
    g_autofree char *us = g_strdup_printf("%d\n", getpid());
    return fp_kernel_read(cgroup, "cgroup.procs", &members) && g_str_equal(members.text, us) &&
           faccessat(cgroup, "cgroup.subtree_control", W_OK, 0) == 0;
}

/* Only a cgroup without processes can hand controllers down. */
static bool vacate(int own, int parent)
{
    if (mkdirat(parent, "server", 0755) < 0 ||
        fp_kernel_write(parent, "server/cgroup.procs", "0") < 0)
        return false;
    vacated = fcntl(own, F_DUPFD_CLOEXEC, 0);
    if (lists(own, "cgroup.controllers", "cpu"))
        fp_kernel_write(own, "cgroup.subtree_control", "+cpu");
    return fp_kernel_write(own, "cgroup.subtree_control", CONTROLLERS) == 0;
}

static bool open_v2(const char *name)
{
    int *parents = fp_hierarchy.parents;
    g_autofree char *path = fp_own_cgroup(NULL);
    fp_autoclose int own = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    /* The root cgroup is the exception: it hands them down whoever is in it. */
    bool ready = lists_needed(own, "cgroup.subtree_control");
    if (!ready && !(lists_needed(own, "cgroup.controllers") && is_ours_alone(own)))
        return false;
    int parent = parents[FP_MEMORY_CONTROLLER] = make_recorded(path, name);
    if (parent < 0 || (!ready && !vacate(own, parent)) ||
        fp_kernel_write(parent, "cgroup.subtree_control", CONTROLLERS) < 0) {
        fp_hierarchy_close();
        return false;
    }
    parents[FP_PIDS_CONTROLLER] = fcntl(parent, F_DUPFD_CLOEXEC, 0);
    parents[FP_CPUACCT_CONTROLLER] = fcntl(parent, F_DUPFD_CLOEXEC, 0);
    if (lists(parent, "cgroup.controllers", "cpu"))
        parents[FP_CPU_CONTROLLER] = fcntl(parent, F_DUPFD_CLOEXEC, 0);
    return true;
}

static bool open_v1(const char *name)
{
    static const char *const controllers[] = { "memory", "pids", "cpu", "cpuacct" };
    int *parents = fp_hierarchy.parents;
    for (fp_controller i = 0; i < FP_CONTROLLER_COUNT; i++) {
        g_autofree char *own = fp_own_cgroup(controllers[i]);
        parents[i] = make_recorded(own, name);
        if (parents[i] < 0 && i <= FP_PIDS_CONTROLLER) {
            fp_hierarchy_close();
            return false;
        }
    }
    if (faccessat(parents[FP_CPU_CONTROLLER], "cpu.cfs_quota_us", W_OK, 0) < 0)
        fp_close(&parents[FP_CPU_CONTROLLER]);
    return true;
}

void fp_hierarchy_open(void)
{
    remove_recorded();
    g_autofree char *name = g_strdup_printf(PREFIX "%.12s", fp_id_new().text);
    g_autofree char *v1_memory = fp_own_cgroup("memory");
    if (v1_memory)
        fp_hierarchy.version = open_v1(name) ? 1 : 0;
    else if (open_v2(name) ||
             (fp_systemd_enter_scope(name, fp_own_memory_limit()) && open_v2(name)))
        fp_hierarchy.version = 2;
}

/* Back into the cgroup that the server came from, which must first stop handing controllers down.
 */
static void move_back(int parent)
{
    fp_kernel_write(parent, "cgroup.subtree_control", "-memory -pids -cpu");
    fp_kernel_write(vacated, "cgroup.subtree_control", "-memory -pids -cpu");
    fp_kernel_write(vacated, "cgroup.procs", "0");
    fp_close(&vacated);
}

void fp_hierarchy_close(void)
{
    if (vacated >= 0)
        move_back(fp_hierarchy.parents[FP_MEMORY_CONTROLLER]);
    for (fp_controller i = 0; i < FP_CONTROLLER_COUNT; i++)
        fp_close(&fp_hierarchy.parents[i]);
    fp_hierarchy.version = 0;
    g_autoptr(GString) ours = g_steal_pointer(&made);
    if (ours)
        remove_listed(ours->str);
    remove_recorded();
}
