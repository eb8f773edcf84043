/* Trees as tar, tar.zst and zip. Whatever an archive holds, nothing is written outside its folder.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

typedef enum {
    FP_TAR,
    FP_TAR_ZST,
    FP_ZIP,
} fp_archive_format;

typedef struct fp_packer fp_packer;

/* Writes to `fd`, which stays the caller's. Every entry belongs to uid 0. */
fp_packer *fp_packer_new(int fd, fp_archive_format format, fp_error *err);
int fp_packer_add_data(fp_packer *packer, const char *name, mode_t mode, const void *data,
                       size_t size, fp_error *err);
int fp_packer_add_folder(fp_packer *packer, const char *name, mode_t mode, fp_error *err);

typedef struct {
    const char *prefix; /* the folder in the archive, or NULL */
    /* Or NULL. `path` is relative to the tree; leaving out a folder leaves out all that it holds.
     */
    bool (*admits)(void *context, const char *path, const struct stat *status);
    void *context;
    bool as_layer; /* keep overlayfs's whiteouts and opaque folders */
} fp_pack_options;

/* Folders, files and links beneath `dir`, sorted by name. No link is followed. */
int fp_packer_add_tree(fp_packer *packer, int dir, const fp_pack_options *options, fp_error *err);
int fp_packer_finish(fp_packer *packer, fp_error *err);
void fp_packer_free(fp_packer *packer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_packer, fp_packer_free)

typedef struct {
    const char *path; /* relative and clean: it has no ".", ".." or empty part */
    mode_t mode;      /* with the type */
    int64_t size;
    struct timespec modified;
    const char *target;    /* of a symbolic link */
    const char *hard_link; /* an earlier entry's path, as clean */
    bool is_whiteout, is_opaque;
} fp_archive_entry;

typedef struct {
    int64_t max_bytes, max_entries; /* of all that has been read; 0 for 64 GiB and 2,000,000 */
    bool is_rooted;    /* an absolute path starts at the folder, as in an image's layer */
    bool may_lack_end; /* a tar may stop right after its last file's content, as Docker allows */
} fp_archive_limits;

typedef struct fp_unpacker fp_unpacker;

bool fp_archive_is_zip(int fd);

/* Reads a tar (plain, gzip or zstd) or a zip from `fd`, which stays the caller's. */
fp_unpacker *fp_unpacker_new(int fd, fp_archive_limits limits, fp_error *err);

/* 1 with an entry that lasts until the next call; 0 at the end. An escaping path is an error. */
int fp_unpacker_next(fp_unpacker *unpacker, fp_archive_entry *entry, fp_error *err);

/* The current entry's content: a count, 0 at its end, or -1. */
ssize_t fp_unpacker_read(fp_unpacker *unpacker, void *buffer, size_t size, fp_error *err);

/*
 * Makes an entry beneath `dir`, with the current content; the caller may have changed its paths. It
 * replaces what is there unless both are folders, never goes through a link, drops set-id bits and
 * skips devices, FIFOs and sockets. Folders get their modes and times in `fp_unpacker_finish`.
 */
int fp_unpacker_extract(fp_unpacker *unpacker, const fp_archive_entry *entry, int dir,
                        fp_error *err);
int fp_unpacker_finish(fp_unpacker *unpacker, int dir, fp_error *err);
void fp_unpacker_free(fp_unpacker *unpacker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_unpacker, fp_unpacker_free)

/* What it makes from now on belongs to the sandbox's user. */
void fp_unpacker_give_to_sandbox(fp_unpacker *unpacker);

/* Makes every entry that is left, without whiteouts, and finishes. */
int fp_unpacker_extract_rest(fp_unpacker *unpacker, int dir, fp_error *err);

/* The same for a whole archive. After a failure the caller is to remove the folder. */
int fp_archive_unpack(int fd, int dir, fp_archive_limits limits, fp_error *err);
