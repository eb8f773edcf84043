/* forkpen's state folder, opened once when the server starts. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define FP_CACHE_FOLDER "cache" /* see assets/cache.h */

typedef struct {
    char *path; /* canonical */
    int fd;
    int layers_fd;  /* layers/: what sandboxes wrote */
    int scratch_fd; /* scratch/: emptied whenever the server starts */
    /*
     * Who a sandbox is on the host, and so who must own what it writes to: the server's own user,
     * or under root an id that no account has.
     */
    uid_t sandbox_uid;
    gid_t sandbox_gid;
} fp_state_folder;

extern fp_state_folder fp_state;

int fp_state_open(const char *path, fp_error *err);

/* Gives an entry to the sandbox's user; "" is `dir` itself. Returns -1 with errno set. */
int fp_state_give_to_sandbox(int dir, const char *name);
