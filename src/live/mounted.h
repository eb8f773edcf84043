/*
 * The sandboxes that are mounted now. One stays so while anything runs in it. The few that were
 * used last stay a little longer with only their init, as the pool does for new sandboxes.
 */
#pragma once

#include "live/live.h"

/* These take a held sandbox. */

/* Borrowed; NULL if it is not mounted. */
fp_live *fp_mounted_find(const fp_sandbox *held);

/* The same, mounting it if need be, and ready for a command: one that may write, or one that reads.
 */
fp_live *fp_mounted_enter(fp_sandbox *held, bool to_write, fp_error *err);

/* Call when a visit has ended. Unmounts it, or sets a watch on what is left. */
int fp_mounted_leave(fp_sandbox *held, fp_error *err);

/* Makes its history current, recording as a step what running processes have written so far. */
int fp_mounted_settle(fp_sandbox *held, fp_error *err);

/*
 * Ends all that runs in it, and records the commands that were cut short with what they wrote.
 * `reason` is as for fp_live_kill. Returns whether anything was running, or -1.
 */
int fp_mounted_close(fp_sandbox *held, const char *reason, fp_error *err);

/* The same without recording. */
void fp_mounted_drop(fp_sandbox *held, const char *reason);

/* Its layers were replaced while what it sees stayed the same: mount it anew when that can be done.
 */
void fp_mounted_outdate(fp_sandbox *held);

/* Its mount if that has to stay as it is, because more than an idle shell is using it; or NULL. */
fp_live *fp_mounted_in_use(const fp_sandbox *held);

/* These are safe on any thread that holds nothing. */

/* A reference to each, of fp_live. */
GPtrArray *fp_mounted_all(void);

/* Whether anything runs in any of them. */
bool fp_mounted_any_busy(void);

/* Unmounts those in which nothing has run for a while. */
void fp_mounted_expire(void);

/* The same for places, and for those that hold only a shell, that were not used for this long. */
void fp_mounted_retire_shells(gint64 idle_us);

/* Closes them all, and mounts no more. */
void fp_mounted_shut_down(void);
bool fp_mounted_is_shut(void);
