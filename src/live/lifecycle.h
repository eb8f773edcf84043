/* Starting, stopping and removing sandboxes. Call these with no sandbox held, unless they take one.
 */
#pragma once

#include "sandbox/sandbox.h"

/* Work to do before a sandbox is first mounted. If it fails, so does the start. */
typedef struct {
    int (*run)(void *context, const fp_id *sandbox, bool (*is_cancelled)(void *attempt),
               void *attempt, fp_error *err);
    GDestroyNotify release;
    void *context; /* NULL for no work */
} fp_initializer;

/* Takes over both, saves the new, held sandbox as starting, and starts it on its own thread. */
int fp_sandbox_start(fp_sandbox *held, fp_initializer initializer, fp_error *err);

/* The record, once it is no longer starting or this long has passed; 0 waits for ever. */
fp_sandbox *fp_sandbox_await(const char *name_or_id, double timeout_s, fp_error *err);

/* Makes a start give up, and waits until it has. One that is over stays as it is. */
fp_sandbox *fp_sandbox_cancel_start(const char *name_or_id, fp_error *err);

/* Ends what runs in it, and makes all its steps survive a power cut. Returns whether anything ran.
 */
int fp_sandbox_stop(fp_sandbox *held, fp_error *err);

/* Ends what runs in it, and discards it. Gives the id that it had. */
int fp_sandbox_remove(const char *name_or_id, fp_id *id, fp_error *err);

typedef struct {
    char **environment; /* the caller's, for the storage's credentials; or NULL */
    bool discards;
} fp_release;

/* The same. If it has a workspace, both save that first, and keep the sandbox if they cannot. */
int fp_sandbox_release(const char *name_or_id, fp_release release, fp_id *id, fp_error *err);

/* Removes those whose time to live is over. */
void fp_sandboxes_expire(void);

/* For the server: as it starts, and when it is to stop. */
int fp_sandboxes_recover(fp_error *err);
void fp_sandboxes_shut_down(void);
