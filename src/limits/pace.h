/* How often the meters look. Times are in microseconds. */
#pragma once

#include <glib.h>

enum {
    FP_FIRST_LOOK_US = 20 * 1000,
    FP_SHORTEST_WAIT_US = 10 * 1000,
    FP_LONGEST_WAIT_US = 200 * 1000,
    FP_SLICE_US = 2 * 1000, /* of work that can be continued later */
};

/* Until `headroom` could be used up at `per_second`. */
static inline gint64 fp_wait_for(double headroom, double per_second)
{
    double wait = headroom / per_second * G_USEC_PER_SEC;
    return (gint64)CLAMP(wait, FP_SHORTEST_WAIT_US, FP_LONGEST_WAIT_US);
}

/* A limit of zero is none. */
static inline double fp_headroom(double limit, double used)
{
    return limit > 0 ? limit - used : G_MAXDOUBLE;
}

/* After a look that began at `start`. One at thousands of processes must not take a processor. */
static inline gint64 fp_next_look(gint64 start, gint64 wait)
{
    gint64 end = g_get_monotonic_time();
    return end + MAX(wait, MIN(20 * (end - start), FP_LONGEST_WAIT_US));
}
