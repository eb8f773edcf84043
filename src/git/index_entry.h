/* An index as its reader and its writer share it. */
#pragma once

#include <stdint.h>

#include "git/index.h"

enum {
    FP_INDEX_STAT_SIZE = 40, /* times, device, inode, mode, owner and size, four bytes each */
    FP_INDEX_MODE_AT = 24,
    FP_INDEX_EXTENDED = 0x4000,
    FP_INDEX_NAME_LENGTH = 0x0fff,
    FP_SHA1_SIZE = 20,
    FP_SHA256_SIZE = 32,
};

typedef struct {
    const char *path;
    uint32_t mode;
    uint32_t flags; /* the stage and assume-valid, with the extended flags above them */
    uint8_t object[FP_SHA256_SIZE];
    uint8_t stat[FP_INDEX_STAT_SIZE]; /* as in the file */
} fp_index_entry;

struct fp_git_index {
    GArray *entries;
    GStringChunk *paths;
    size_t hash_size; /* 0 if there is no file */
};

bool fp_index_entry_equal(const fp_index_entry *a, const fp_index_entry *b);
