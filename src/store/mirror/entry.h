/* An entry of a tree that a running sandbox can change at any moment. */
#pragma once

#include "base/files.h"

/* All that can be known of an entry without reading it. */
typedef struct {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    guint attributes; /* a hash of the extended ones */
    bool opaque;
    ino_t inode;
    off_t size;
    struct timespec mtime, ctime;
} fp_look;

static inline bool fp_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* Nobody in a sandbox can make any other device. */
static inline bool fp_is_whiteout(const fp_look *look)
{
    return S_ISCHR(look->mode);
}

/* Whether nothing that a copy would keep differs, but perhaps content and times. */
bool fp_look_same_attributes(const fp_look *a, const fp_look *b);

/* Whether `st` is that very entry, with no change since that ctime can show. */
bool fp_look_is_current(const fp_look *look, const struct stat *st);

typedef struct {
    int fd; /* readable for a file or folder, and else O_PATH */
    fp_look look;
    struct timespec atime;
    nlink_t links;
    bool recent;           /* a further change might leave the same ctime */
    bool loosened;         /* its mode shut the server out, and is put back on closing */
    GPtrArray *attributes; /* of GBytes: a name, a zero, a value. NULL if there is none. */
} fp_entry;

#define FP_NO_ENTRY ((fp_entry){ .fd = -1 })

/* Follows no link and never blocks. Returns -1 with errno set. */
int fp_entry_open(int folder, const char *name, fp_entry *entry);
void fp_entry_close(fp_entry *entry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_entry, fp_entry_close)

/* Gives a new file or folder the extended attributes of `entry`. */
int fp_entry_pass_attributes(const fp_entry *entry, int copy);

/* The folders from a top one down to the current one. Any depth takes a few descriptors. */
typedef GArray fp_trail;

fp_trail *fp_trail_new(void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_trail, g_array_unref)

/* Takes over `folder`. */
void fp_trail_enter(fp_trail *trail, fp_entry *folder);

/* Hands back the current folder, to close. */
fp_entry fp_trail_leave(fp_trail *trail);

/* -1 if the way back to it was lost, because a folder below it moved. */
int fp_trail_fd(const fp_trail *trail);
