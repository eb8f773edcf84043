/* What an applied entry takes from the host, and not from the sandbox. */
#pragma once

#include <sys/types.h>

/*
 * Gives `made`, which for a link is O_PATH, the permission bits of `mode`, and the owner, group and
 * extended attributes of the host's `path` under `root`. If that does not exist yet, the owner and
 * group are those of the nearest folder above it, or without a `path` those of `root`. Returns -1
 * with errno set.
 */
int fp_attributes_inherit(int made, mode_t mode, int root, const char *path);

/* The user's extended attributes and the ACLs, as far as they can be set. */
void fp_attributes_copy_extended(int from, int to);
