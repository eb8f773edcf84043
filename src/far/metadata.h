/*
 * Landlock does not govern a file's mode, owner or times. A confined place's filter passes those
 * calls to the warden, which makes each itself if the file lies beneath the place's folder. No file
 * can be linked or moved across that border, so the answer cannot go stale.
 */
#pragma once

/* Answers on a thread of its own. */
int fp_metadata_start(int calls, const char *place);
