/* Telling from `stat` whether a file changed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#define FP_NS_PER_SECOND INT64_C(1000000000)

/* All zero for a file that is absent. */
typedef struct {
    dev_t device;
    ino_t inode;
    int64_t changed; /* ctime */
} fp_stamp;

static inline int64_t fp_nanoseconds(struct timespec time)
{
    return time.tv_sec * FP_NS_PER_SECOND + time.tv_nsec;
}

static inline int64_t fp_clock_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return fp_nanoseconds(now);
}

static inline fp_stamp fp_stamp_of(const struct stat *st)
{
    return (fp_stamp){ st->st_dev, st->st_ino, fp_nanoseconds(st->st_ctim) };
}

static inline fp_stamp fp_stamp_at(const char *path)
{
    struct stat st;
    return stat(path, &st) < 0 ? (fp_stamp){ 0 } : fp_stamp_of(&st);
}

static inline bool fp_stamp_same_file(fp_stamp a, fp_stamp b)
{
    return a.device == b.device && a.inode == b.inode;
}

static inline bool fp_stamp_equal(fp_stamp a, fp_stamp b)
{
    return fp_stamp_same_file(a, b) && a.changed == b.changed;
}

/* File times advance in ticks, so a second change within this tick could leave no trace. */
static inline bool fp_stamp_is_fresh(fp_stamp stamp)
{
    return stamp.changed >= fp_clock_now(CLOCK_REALTIME_COARSE) &&
           stamp.changed <= fp_clock_now(CLOCK_REALTIME);
}
