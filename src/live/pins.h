/*
 * A mount cannot be rebuilt while processes use it, so it may hold its own copy of a path that by
 * the sandbox's history follows the host: one that was applied, opened but never changed, or kept
 * open while the host replaced it. Such a path is pinned. Before each call the host's version is
 * written into the mount. Where that cannot be done, a change to the path is in doubt. So is a
 * change to anything that the host has touched since the watch lost track.
 *
 * All of these take a held sandbox's mount.
 */
#pragma once

#include "live/live.h"
#include "store/stack.h"

/* Call after a refresh, while `live->host` is still the period that ends with it. */
void fp_pins_follow_host(fp_live *live, const fp_sandbox *held);

typedef enum {
    FP_ADOPT_BASES, /* the sandbox is to see what it saw, so a running process's writes may stand */
    FP_ADOPT_FILES,
    FP_ADOPT_TRIAL, /* only says whether FP_ADOPT_FILES would succeed */
} fp_adoption;

/* Makes the mount show `after`, to which the history has moved. False if that cannot be done. */
bool fp_pins_adopt(fp_live *live, const fp_files *before, const fp_files *after, fp_adoption how);

/* For a seal: whether a first change is only the host's version, which then stays pinned. */
bool fp_pins_take(fp_live *live, const fp_change *change, bool is_needless);

/* For a seal: whether the mount may have shown another version. `touched` is the watch's answer. */
bool fp_pins_doubt(const fp_live *live, fp_tree tree, const char *path, bool touched);
