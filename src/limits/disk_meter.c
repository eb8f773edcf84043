#include "limits/disk_meter.h"

#include <sys/statvfs.h>

#include "base/files.h"
#include "limits/held_files.h"
#include "limits/pace.h"
#include "limits/processes.h"
#include "limits/tree_walk.h"

#define FASTEST_WRITING 2e9 /* bytes a second */

/* What others may have freed meanwhile, hiding as much of the sandbox's growth. */
#define MASKED_BYTES (INT64_C(1) << 30)

struct fp_disk_meter {
    const fp_watchdog_target *target;
    gint64 began_ns;
    int64_t surveyed; /* by the last survey, or -1 */
    int64_t lost;     /* by the file system since that survey began */
    int64_t free_bytes, free_inodes;
    gint64 survey_ended, survey_cost;
    bool followed;
    /* The survey under way, if any. */
    fp_held_search *search;
    fp_tree_walk *walk;
    int64_t lost_before_survey;
};

fp_disk_meter *fp_disk_meter_new(const fp_watchdog_target *target)
{
    fp_disk_meter *meter = g_new0(fp_disk_meter, 1);
    meter->target = target;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the one that files are stamped with */
    meter->began_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    meter->surveyed = -1;
    return meter;
}

static void drop_survey(fp_disk_meter *meter)
{
    g_clear_pointer(&meter->search, fp_held_search_free);
    g_clear_pointer(&meter->walk, fp_tree_walk_free);
}

void fp_disk_meter_free(fp_disk_meter *meter)
{
    drop_survey(meter);
    g_free(meter);
}

static void note_losses(fp_disk_meter *meter)
{
    struct statvfs fs;
    if (fstatvfs(meter->target->layer_fd, &fs) < 0)
        return;
    int64_t bytes = (int64_t)(fs.f_bfree * fs.f_frsize), inodes = (int64_t)fs.f_ffree;
    meter->lost += MAX(meter->free_bytes - bytes, 0);
    meter->lost += CLAMP(meter->free_inodes - inodes, 0, INT32_MAX) * FP_ENTRY_BYTES;
    meter->free_bytes = bytes;
    meter->free_inodes = inodes;
}

/* Negative if the sandbox may be over its limit. */
static double headroom(const fp_disk_meter *meter)
{
    if (meter->surveyed < 0)
        return -1;
    return fp_headroom(meter->target->limits->disk, meter->surveyed + meter->lost);
}

/* Far from the limit, surveys take a hundredth of one processor at most. */
static bool survey_is_due(const fp_disk_meter *meter)
{
    gint64 rested = g_get_monotonic_time() - meter->survey_ended;
    if (headroom(meter) < 0)
        return true;
    if (headroom(meter) < MASKED_BYTES || meter->followed)
        return rested > MAX(FP_LONGEST_WAIT_US, 30 * meter->survey_cost);
    return rested > MAX(5 * G_USEC_PER_SEC, 100 * meter->survey_cost);
}

static void begin_survey(fp_disk_meter *meter)
{
    const fp_watchdog_target *target = meter->target;
    g_autoptr(GArray) processes = fp_processes_list(target->proc_fd);
    struct stat shm = { 0 };
    fstat(target->shm_fd, &shm);
    meter->search = fp_held_search_new(target->proc_fd, processes, shm.st_dev, meter->began_ns);
    meter->lost_before_survey = meter->lost;
    meter->survey_cost = 0;
    meter->followed = false;
}

static bool is_over(const fp_disk_meter *meter, int64_t bytes)
{
    return fp_headroom(meter->target->limits->disk, bytes) < 0;
}

/* Returns the bytes once they are known, or known to be too many; until then -1. */
static int64_t advance_survey(fp_disk_meter *meter, gint64 deadline)
{
    /* In this order, a file that is deleted meanwhile is not counted by both. */
    if (!meter->walk && fp_held_search_advance(meter->search, deadline))
        meter->walk = fp_tree_walk_new(meter->target->layer_fd);
    bool complete = meter->walk && fp_tree_walk_advance(meter->walk, deadline);
    int64_t bytes = fp_held_search_found(meter->search)->disk +
                    (meter->walk ? fp_tree_walk_bytes(meter->walk) : 0);
    return complete || is_over(meter, bytes) ? bytes : -1;
}

static void end_survey(fp_disk_meter *meter, int64_t found, int64_t *bytes)
{
    /* A walk may meet a moving file twice, so an excess takes two surveys in a row. */
    if (!is_over(meter, found) || is_over(meter, meter->surveyed))
        *bytes = found;
    meter->surveyed = found;
    meter->lost -= meter->lost_before_survey;
    meter->survey_ended = g_get_monotonic_time();
    drop_survey(meter);
}

gint64 fp_disk_meter_read(fp_disk_meter *meter, int64_t *bytes)
{
    gint64 start = g_get_monotonic_time();
    note_losses(meter);
    if (!meter->search && survey_is_due(meter))
        begin_survey(meter);
    if (meter->search) {
        gint64 slice = headroom(meter) < 0 ? FP_SHORTEST_WAIT_US : FP_SLICE_US;
        int64_t found = advance_survey(meter, g_get_monotonic_time() + slice);
        meter->survey_cost += g_get_monotonic_time() - start;
        if (found >= 0)
            end_survey(meter, found, bytes);
    }
    return fp_wait_for(headroom(meter), FASTEST_WRITING);
}

void fp_disk_meter_follow(fp_disk_meter *meter)
{
    meter->followed = true;
}

void fp_disk_meter_read_last(fp_disk_meter *meter, bool quiet, int64_t *bytes)
{
    if (meter->surveyed >= 0)
        note_losses(meter);
    /* While processes remain the surveys go on, and will find what was masked. */
    if (headroom(meter) >= (quiet ? MASKED_BYTES : 0))
        return;
    g_autoptr(fp_tree_walk) walk = fp_tree_walk_new(meter->target->layer_fd);
    fp_tree_walk_advance(walk, G_MAXINT64);
    *bytes = fp_tree_walk_bytes(walk);
}
