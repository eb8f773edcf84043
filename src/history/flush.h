/*
 * Layers are written without syncing, and one that is still unsynced at a power cut is never served
 * again. This keeps that window to a few seconds, off every caller's path.
 */
#pragma once

#include "base/error.h"

/* There is an unsynced layer. */
void fp_flush_soon(void);

/* Syncs all that are, if the first of them has waited this long. */
void fp_flush_after(gint64 wait_us);

/* Syncs pinned layers, and all that lie under them. The database is left to the caller.
 */
int fp_flush_state(const GArray *layers, fp_error *err);
