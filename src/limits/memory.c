#include "limits/memory.h"

#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "limits/inodes.h"
#include "limits/kernel_text.h"
#include "limits/processes.h"

fp_memory_range fp_memory_bounds(GArray *processes, const fp_memory_files *files)
{
    fp_memory_range range = { files->bytes, files->bytes };
    for (guint i = 0; i < processes->len; i++) {
        const fp_process *process = &g_array_index(processes, fp_process, i);
        int64_t own = process->private_memory + process->page_tables;
        range.least = MAX(range.least, own + MAX(files->bytes, process->shared_memory));
        range.most += own + process->shared_memory;
    }
    return range;
}

static bool is_counted_as_file(const char *mapping, const fp_memory_files *files)
{
    unsigned major, minor;
    unsigned long inode;
    int name = 0;
    if (sscanf(mapping, "%*s %*s %*s %x:%x %lu %n", &major, &minor, &inode, &name) != 3)
        return false;
    dev_t device = makedev(major, minor);
    return device == files->shm || g_str_has_prefix(mapping + name, "/SYSV") ||
           fp_inodes_contain(files->inodes, device, inode);
}

/* The process's share of the pages that `files` has counted already. */
static int64_t mapped_from_files(int proc, const fp_process *process, const fp_memory_files *files)
{
    fp_autoclose int fd = fp_process_open(proc, process, "smaps", O_RDONLY);
    g_autoptr(FILE) smaps = fd < 0 ? NULL : fdopen(fd, "r");
    if (!smaps)
        return 0;
    fp_take_fd(&fd);
    g_autofree char *line = NULL;
    size_t capacity = 0;
    bool counted = false;
    int64_t bytes = 0;
    while (getline(&line, &capacity, smaps) > 0) {
        if (!g_ascii_isupper(line[0]))
            counted = is_counted_as_file(line, files);
        else if (counted)
            bytes += fp_kernel_field(line, "Pss:") * 1024;
    }
    return bytes;
}

static int64_t proportional_size(int proc, const fp_process *process, const fp_memory_files *files)
{
    fp_kernel_text rollup;
    fp_autoclose int fd = fp_process_open(proc, process, "smaps_rollup", O_RDONLY);
    if (fd < 0 && errno == EACCES) /* when in doubt, it shares nothing */
        return process->private_memory + process->shared_memory + process->page_tables;
    if (!fp_kernel_reread(fd, &rollup))
        return 0;
    int64_t shared = fp_kernel_field(rollup.text, "Pss_Shmem:") * 1024;
    int64_t counted = shared && files->bytes ? mapped_from_files(proc, process, files) : 0;
    return (fp_kernel_field(rollup.text, "Pss_Anon:") + fp_kernel_field(rollup.text, "SwapPss:")) *
               1024 +
           MAX(shared - counted, 0) + process->page_tables;
}

/* Between vfork and exec a child is in its parent's memory, and both report all of it. */
static bool borrows_memory(GArray *processes, const fp_process *child)
{
    const fp_process *parent = fp_processes_find(processes, child->parent);
    return parent && parent->host_pid && child->host_pid &&
           syscall(SYS_kcmp, parent->host_pid, child->host_pid, KCMP_VM, 0, 0) == 0;
}

int64_t fp_memory_exact(int proc, GArray *processes, const fp_memory_files *files)
{
    int64_t bytes = files->bytes;
    for (guint i = 0; i < processes->len; i++) {
        const fp_process *process = &g_array_index(processes, fp_process, i);
        if (process->page_tables > 0 && !borrows_memory(processes, process))
            bytes += proportional_size(proc, process, files);
    }
    return bytes;
}
