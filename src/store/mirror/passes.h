/* A take is two passes over the mounted layer: a scan finds what is owed, and a copy pays it. */
#pragma once

#include "store/mirror.h"
#include "store/mirror/notices.h"

struct fp_mirror {
    int layer, proc;
    fp_known known;
    fp_notices *notices; /* without them every scan is whole */
    bool unwatchable;
    bool stale;  /* the next scan must look at everything */
    bool due;    /* what is owed is worth a layer */
    size_t size; /* entries that the latest scan looked at */
};

/* These return -1 with errno set. */
int fp_mirror_scan(fp_mirror *mirror);
int fp_mirror_copy(fp_mirror *mirror, const fp_id *layer);

/* Whether a failure to open an entry is the doing of a running process, and may pass. */
static inline bool fp_mirror_was_raced(void)
{
    return errno == EACCES || errno == EWOULDBLOCK;
}
