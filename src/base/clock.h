/* Deadlines on the clock of g_get_monotonic_time. G_MAXINT64 is never. */
#pragma once

#include <glib.h>
#include <poll.h>

/* Zero seconds is no deadline. */
static inline gint64 fp_deadline(gint64 from, double seconds)
{
    return seconds > 0 ? from + (gint64)(seconds * G_USEC_PER_SEC) : G_MAXINT64;
}

static inline int fp_poll_until(struct pollfd *sources, size_t count, gint64 deadline)
{
    gint64 left = deadline - g_get_monotonic_time();
    struct timespec wait = { MAX(left, 0) / G_USEC_PER_SEC, MAX(left, 0) % G_USEC_PER_SEC * 1000 };
    return ppoll(sources, count, deadline == G_MAXINT64 ? NULL : &wait, NULL);
}
