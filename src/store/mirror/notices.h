/*
 * Hears from the kernel which entries of the mounted layer were opened or changed. It uses
 * fanotify, which unlike inotify says what file it was, and so tells of a write through a hard link
 * that has gone since. Nor does it use up the watches that the user's editor needs.
 */
#pragma once

#include "store/mirror/tree.h"

typedef struct fp_notices fp_notices;

/* NULL if there are none to be had. The last few are kept for trees that are `large`. */
fp_notices *fp_notices_new(bool large);
void fp_notices_free(fp_notices *notices);

/* Covers the entries directly in `folder`. Call it before listing them. */
int fp_notices_watch(fp_notices *notices, int folder);

/* How notices name an open entry; 0 on failure. */
guint64 fp_notices_handle(int fd);

/* Call for each entry that the mirror opens, or its own work would overflow the kernel's queue. */
void fp_notices_keep_up(fp_notices *notices);

/* Makes suspects of all that was heard. Returns false if some of it was lost. */
bool fp_notices_deliver(fp_notices *notices, fp_known *known);
