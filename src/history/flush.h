/*
 * Layers are written without syncing, and one that is still unsynced at a power cut is never served
 * again. This keeps that window to a few seconds, off every caller's path.
 */
#pragma once

#include <glib.h>

#include "base/id.h"

void fp_flush_add(const fp_id *layer);

/* Syncs all that were added, if the first of them has waited this long. */
void fp_flush_after(gint64 wait_us);
