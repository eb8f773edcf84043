#include "limits/processes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/files.h"
#include "isolate/protocol.h"
#include "limits/kernel_text.h"

int fp_process_open(int proc, const fp_process *process, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", process->folder, name);
    return openat(proc, path, flags | O_CLOEXEC);
}

/* Empty if the process is gone. It is too long for an fp_kernel_text if the user has many groups.
 */
static char *read_status(int proc, const fp_process *process)
{
    fp_autoclose int fd = fp_process_open(proc, process, "status", O_RDONLY);
    GString *status = fd < 0 ? NULL : fp_read_all(fd, 1 << 20);
    return status ? g_string_free(status, FALSE) : g_strdup("");
}

static pid_t next_pid(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (g_ascii_isdigit(entry->d_name[0]))
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

static bool read_stat(int proc, fp_process *process)
{
    fp_kernel_text stat;
    fp_autoclose int fd = fp_process_open(proc, process, "stat", O_RDONLY);
    fp_kernel_reread(fd, &stat);
    /* The name before these fields is the process's to choose. */
    const char *fields = strrchr(stat.text, ')');
    long long ticks[4], threads;
    if (!fields ||
        sscanf(fields,
               ") %*c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %lld %lld %lld %lld %*s %*s %lld",
               &process->parent, &ticks[0], &ticks[1], &ticks[2], &ticks[3], &threads) != 6)
        return false;
    const char *name = strchr(stat.text, '(');
    process->has_keepers_name = name && g_str_has_prefix(name + 1, FP_KEEPER_NAME);
    if (process->has_keepers_name && process->parent == 1)
        process->keeper = (unsigned)strtoul(name + sizeof FP_KEEPER_NAME, NULL, 10);
    process->threads = threads;
    process->cpu_time_s =
        (double)(ticks[0] + ticks[1] + ticks[2] + ticks[3]) / sysconf(_SC_CLK_TCK);
    return true;
}

/* Anyone may read `status`, so being undumpable hides nothing here. */
static bool read_memory(int proc, fp_process *process)
{
    g_autofree char *status = read_status(proc, process);
    process->private_memory =
        (fp_kernel_field(status, "RssAnon:") + fp_kernel_field(status, "VmSwap:")) * 1024;
    process->shared_memory = fp_kernel_field(status, "RssShmem:") * 1024;
    process->page_tables = fp_kernel_field(status, "VmPTE:") * 1024;
    return process->page_tables > 0;
}

/* A process whose first thread has ended looks like a zombie, but still has its memory. */
static void read_memory_through_thread(int proc, fp_process *process)
{
    g_autofree char *path = g_strdup_printf("%d/task", process->pid);
    g_autoptr(DIR) threads = fp_open_listing(proc, path);
    for (pid_t thread; (thread = next_pid(threads));) {
        snprintf(process->folder, sizeof process->folder, "%d/task/%d", process->pid, thread);
        if (read_memory(proc, process))
            return;
    }
}

GArray *fp_processes_list(int proc)
{
    GArray *processes = g_array_new(false, false, sizeof(fp_process));
    g_autoptr(DIR) listing = fp_open_listing(proc, "");
    for (pid_t pid; (pid = next_pid(listing));) {
        fp_process process = { .pid = pid };
        snprintf(process.folder, sizeof process.folder, "%d", pid);
        if (!read_stat(proc, &process))
            continue;
        if (!read_memory(proc, &process) && process.threads > 1)
            read_memory_through_thread(proc, &process);
        g_array_append_val(processes, process);
    }
    return processes;
}

fp_census fp_processes_total(GArray *processes)
{
    fp_census total = { 0 };
    for (guint i = 0; i < processes->len; i++) {
        const fp_process *process = &g_array_index(processes, fp_process, i);
        total.cpu_time_s += process->cpu_time_s;
        total.pids += process->threads - (process->pid == 1 || process->keeper);
    }
    return total;
}

static int compare_pids(const void *a, const void *b)
{
    return ((const fp_process *)a)->pid - ((const fp_process *)b)->pid;
}

fp_process *fp_processes_find(GArray *processes, pid_t pid)
{
    guint index;
    if (!g_array_binary_search(processes, &(fp_process){ .pid = pid }, compare_pids, &index))
        return NULL;
    return &g_array_index(processes, fp_process, index);
}

static ino_t pid_namespace(int proc, const fp_process *process)
{
    struct stat st;
    fp_autoclose int fd = fp_process_open(proc, process, "ns/pid", O_PATH);
    return fd >= 0 && fstat(fd, &st) == 0 ? st.st_ino : 0;
}

/* The last of its numbers, which is the one in its own namespace. */
static pid_t innermost_pid(int proc, const fp_process *process)
{
    g_autofree char *status = read_status(proc, process);
    char *line = strstr(status, "\nNStgid:");
    if (!line)
        return -1;
    *strchrnul(line + 1, '\n') = '\0';
    const char *last = strrchr(line, '\t');
    return last ? (pid_t)strtol(last, NULL, 10) : -1;
}

#ifndef NS_GET_TGID_FROM_PIDNS
#define NS_GET_TGID_FROM_PIDNS _IOR(0xb7, 0x7, int)
#endif

/* False before Linux 6.11. */
static bool ask_the_kernel(int proc, GArray *processes)
{
    fp_autoclose int sandbox = -1;
    for (guint i = 0; i < processes->len && sandbox < 0; i++)
        sandbox =
            fp_process_open(proc, &g_array_index(processes, fp_process, i), "ns/pid", O_RDONLY);
    for (guint i = 0; i < processes->len && sandbox >= 0; i++) {
        fp_process *process = &g_array_index(processes, fp_process, i);
        int on_host = ioctl(sandbox, NS_GET_TGID_FROM_PIDNS, (unsigned long)process->pid);
        if (on_host < 0 && errno != ESRCH)
            return false;
        process->host_pid = MAX(on_host, 0);
    }
    return sandbox >= 0;
}

void fp_processes_find_on_host(int proc, GArray *processes)
{
    if (ask_the_kernel(proc, processes))
        return;
    ino_t sandbox = 0;
    for (guint i = 0; i < processes->len && !sandbox; i++)
        sandbox = pid_namespace(proc, &g_array_index(processes, fp_process, i));
    g_autoptr(DIR) host = sandbox ? opendir("/proc") : NULL;
    for (fp_process seen; host && (seen.pid = next_pid(host));) {
        snprintf(seen.folder, sizeof seen.folder, "%d", seen.pid);
        if (pid_namespace(dirfd(host), &seen) != sandbox)
            continue;
        fp_process *process = fp_processes_find(processes, innermost_pid(dirfd(host), &seen));
        if (process)
            process->host_pid = seen.pid;
    }
}
