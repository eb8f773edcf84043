/* Mount operations on descriptors. Those that return a value fail with -1 and errno. */
#pragma once

#include <linux/openat2.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mount.h>
#include <sys/types.h>

/* Opens a path as O_PATH under openat2's `resolve` rules. */
int fp_look_up(int dir, const char *path, uint64_t resolve);

/* The same, creating it and its parents first where they are missing. */
int fp_make_place(int root, const char *path, bool is_folder, uint64_t resolve);

/* Opens the folder that holds an absolute path, creating it if needed, and finds the last name. */
int fp_make_parent(int root, const char *path, uint64_t resolve, const char **name);

/* Attaches or moves a mount to `path`, which is created to match it. */
void fp_attach(int mount_fd, int root, const char *path, uint64_t resolve);

/* A detached copy of the mount at `path`, with these MOUNT_ATTR_ flags added. */
int fp_clone_mount(int dir, const char *path, unsigned recursive, uint64_t attributes);

/* Makes what the owner and group of a detached mount's root own appear to belong to these ids. */
int fp_map_owner(int mount_fd, uid_t uid, gid_t gid);

/* Maps one user and one group in the user namespace of `process`, "self" or a number. */
int fp_write_id_maps(const char *process, uid_t inner_uid, uid_t outer_uid, gid_t inner_gid,
                     gid_t outer_gid);
