/* Sets of files, so that one with several names or holders counts once. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

GHashTable *fp_inodes_new(void);

/* False if it was there already. */
bool fp_inodes_add(GHashTable *inodes, dev_t device, ino_t inode);
bool fp_inodes_contain(GHashTable *inodes, dev_t device, ino_t inode);
