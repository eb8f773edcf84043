#include "limits/memory_meter.h"

#include <sys/statvfs.h>

#include "base/files.h"
#include "limits/held_files.h"
#include "limits/memory.h"
#include "limits/pace.h"
#include "limits/processes.h"

#define FASTEST_FILLING 8e9 /* bytes a second for one processor, with huge pages */
#define INODE_BYTES 1024    /* what the kernel keeps for a file in /dev/shm */

struct fp_memory_meter {
    const fp_watchdog_target *target;
    fp_held_search *search;   /* under way */
    fp_held_search *searched; /* the last one that ended */
    int64_t exact;            /* the last exact count */
    gint64 exact_ended, exact_cost;
};

fp_memory_meter *fp_memory_meter_new(const fp_watchdog_target *target)
{
    fp_memory_meter *meter = g_new0(fp_memory_meter, 1);
    meter->target = target;
    return meter;
}

void fp_memory_meter_free(fp_memory_meter *meter)
{
    g_clear_pointer(&meter->search, fp_held_search_free);
    g_clear_pointer(&meter->searched, fp_held_search_free);
    g_free(meter);
}

static void add_memfds(fp_memory_meter *meter, GArray *processes, fp_memory_files *files)
{
    if (!meter->search)
        meter->search = fp_held_search_new(meter->target->proc_fd, processes, files->shm, 0);
    if (fp_held_search_advance(meter->search, g_get_monotonic_time() + FP_SLICE_US)) {
        g_clear_pointer(&meter->searched, fp_held_search_free);
        meter->searched = g_steal_pointer(&meter->search);
    }
    const fp_held_files *held =
        fp_held_search_found(meter->searched ? meter->searched : meter->search);
    files->bytes += held->memory;
    files->inodes = held->inodes;
}

/* Each line of the list ends with a segment's resident and swapped bytes. */
static int64_t segment_bytes(int list)
{
    g_autoptr(GString) text = lseek(list, 0, SEEK_SET) == 0 ? fp_read_all(list, 16 << 20) : NULL;
    g_auto(GStrv) lines = g_strsplit(text ? text->str : "", "\n", -1);
    int64_t bytes = 0;
    for (char **line = lines; *line; line++) {
        long long resident, swapped;
        if (sscanf(*line, "%*d %*d %*o %*u %*d %*d %*u %*u %*u %*u %*u %*d %*d %*d %lld %lld",
                   &resident, &swapped) == 2)
            bytes += resident + swapped;
    }
    return bytes;
}

static fp_memory_files memory_files(fp_memory_meter *meter, GArray *processes)
{
    struct statvfs fs = { 0 };
    struct stat shm = { 0 };
    fstatvfs(meter->target->shm_fd, &fs);
    fstat(meter->target->shm_fd, &shm);
    fp_memory_files files = { .shm = shm.st_dev,
                              .bytes = (int64_t)((fs.f_blocks - fs.f_bfree) * fs.f_frsize +
                                                 (fs.f_files - fs.f_ffree) * INODE_BYTES) };
    files.bytes += segment_bytes(meter->target->segments_fd);
    add_memfds(meter, processes, &files);
    return files;
}

static double headroom(const fp_memory_meter *meter, int64_t bytes)
{
    return fp_headroom(meter->target->limits->memory, bytes);
}

static gint64 wait_at(const fp_memory_meter *meter, int64_t bytes)
{
    return fp_wait_for(headroom(meter, bytes), FASTEST_FILLING * g_get_num_processors());
}

/* Under the limit it only sharpens the report, and gets a hundredth of one processor. */
static bool exact_count_is_due(const fp_memory_meter *meter, fp_memory_range range)
{
    gint64 rested = g_get_monotonic_time() - meter->exact_ended;
    if (headroom(meter, range.least) < 0)
        return false;
    if (headroom(meter, range.most) < 0)
        return rested >= 3 * meter->exact_cost;
    return range.most - range.least > range.most / 8 && rested >= 100 * meter->exact_cost;
}

static void count_exactly(fp_memory_meter *meter, GArray *processes, const fp_memory_files *files)
{
    int proc = meter->target->proc_fd;
    gint64 start = g_get_monotonic_time();
    meter->exact = fp_memory_exact(proc, processes, files);
    /* Shares shift as processes come and go, so an excess is counted again, more carefully. */
    if (headroom(meter, meter->exact) < 0) {
        fp_processes_find_on_host(proc, processes);
        meter->exact = fp_memory_exact(proc, processes, files);
    }
    meter->exact_ended = g_get_monotonic_time();
    meter->exact_cost = meter->exact_ended - start;
}

gint64 fp_memory_meter_read(fp_memory_meter *meter, GArray *processes, int64_t *bytes)
{
    fp_memory_files files = memory_files(meter, processes);
    fp_memory_range range = fp_memory_bounds(processes, &files);
    if (exact_count_is_due(meter, range))
        count_exactly(meter, processes, &files);
    *bytes = CLAMP(meter->exact, range.least, range.most);
    return wait_at(meter, range.most);
}
