#include "limits/held_files.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "limits/inodes.h"
#include "limits/processes.h"

struct fp_held_search {
    int proc;
    GArray *processes;
    guint next_process;
    dev_t shm;
    gint64 since_ns;
    DIR *descriptors; /* of the process being searched */
    int pidfd;        /* the way to them, if it is undumpable */
    fp_held_files found;
};

static dev_t memfd_device(void)
{
    static dev_t device;
    static gsize known;
    if (g_once_init_enter(&known)) {
        struct stat st;
        fp_autoclose int fd = memfd_create("", MFD_CLOEXEC);
        device = fd >= 0 && fstat(fd, &st) == 0 ? st.st_dev : 0;
        g_once_init_leave(&known, 1);
    }
    return device;
}

/*
 * The `fd` folder of an undumpable process belongs to root. But the owner of its user namespace may
 * still list `fdinfo` and ask for a copy of each descriptor.
 */
static void start_process(fp_held_search *search, const fp_process *process)
{
    fp_autoclose int fd = fp_process_open(search->proc, process, "fd", O_RDONLY | O_DIRECTORY);
    if (fd < 0 && errno == EACCES && process->page_tables > 0) {
        if (!process->host_pid)
            fp_processes_find_on_host(search->proc, search->processes);
        search->pidfd = (int)syscall(SYS_pidfd_open, process->host_pid, 0);
        fd = fp_process_open(search->proc, process, "fdinfo", O_RDONLY | O_DIRECTORY);
    }
    if (fd >= 0 && (search->descriptors = fdopendir(fd)))
        fp_take_fd(&fd);
    else
        fp_close(&search->pidfd);
}

static void end_process(fp_held_search *search)
{
    g_clear_pointer(&search->descriptors, closedir);
    fp_close(&search->pidfd);
}

static int stat_descriptor(const fp_held_search *search, const char *number, struct stat *st)
{
    if (search->pidfd < 0)
        return fstatat(dirfd(search->descriptors), number, st, 0);
    fp_autoclose int copy =
        (int)syscall(SYS_pidfd_getfd, search->pidfd, strtol(number, NULL, 10), 0);
    return copy < 0 ? -1 : fstat(copy, st);
}

static void count_next_descriptor(fp_held_search *search)
{
    const struct dirent *entry = fp_next_entry(search->descriptors);
    struct stat st;
    if (!entry) {
        end_process(search);
        return;
    }
    if (stat_descriptor(search, entry->d_name, &st) < 0 || !S_ISREG(st.st_mode) ||
        st.st_nlink > 0 || st.st_dev == search->shm ||
        !fp_inodes_add(search->found.inodes, st.st_dev, st.st_ino))
        return;
    if (st.st_dev == memfd_device())
        search->found.memory += st.st_blocks * 512;
    else if (st.st_ctim.tv_sec * INT64_C(1000000000) + st.st_ctim.tv_nsec >= search->since_ns)
        search->found.disk += st.st_blocks * 512;
}

fp_held_search *fp_held_search_new(int proc, GArray *processes, dev_t shm, gint64 since_ns)
{
    fp_held_search *search = g_new(fp_held_search, 1);
    *search = (fp_held_search){ .proc = proc,
                                .processes = g_array_ref(processes),
                                .shm = shm,
                                .since_ns = since_ns,
                                .pidfd = -1,
                                .found.inodes = fp_inodes_new() };
    return search;
}

void fp_held_search_free(fp_held_search *search)
{
    end_process(search);
    g_array_unref(search->processes);
    g_hash_table_unref(search->found.inodes);
    g_free(search);
}

bool fp_held_search_advance(fp_held_search *search, gint64 deadline)
{
    do {
        if (search->descriptors) {
            count_next_descriptor(search);
            continue;
        }
        if (search->next_process == search->processes->len)
            return true;
        const fp_process *process =
            &g_array_index(search->processes, fp_process, search->next_process++);
        if (process->pid != 1)
            start_process(search, process);
    } while (g_get_monotonic_time() <= deadline);
    return false;
}

const fp_held_files *fp_held_search_found(const fp_held_search *search)
{
    return &search->found;
}
