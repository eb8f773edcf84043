/*
 * A layer's record, the file `changes`: a change for each entry that its step wrote or removed and
 * for the folders above them, sorted by key. It is mapped and searched, never read as a whole. The
 * host's versions lie beside it as `base/NUMBER`.
 */
#pragma once

#include "store/changes.h"
#include "store/content.h"
#include "store/key.h"

enum {
    FP_SAME = 1 << 0,    /* as the host had it: no change at all */
    FP_DOUBT = 1 << 1,   /* the host changed it during the first step, so `base` may be too new */
    FP_HIDDEN = 1 << 2,  /* the host's entry was kept from the sandbox */
    FP_COVERS = 1 << 3,  /* the sandbox no longer sees what the host has under it */
    FP_REBASED = 1 << 4, /* only the base is new; a layer further down holds the entry */
    FP_MARKED = 1 << 5,  /* a sync has put conflict markers in it */
};

/* In place of a copy's number: the base is the entry of that key in `base_layer`. */
#define FP_KEPT_IN_PLACE UINT32_MAX

typedef struct fp_change {
    const char *key;
    uint32_t flags;
    uint32_t mode; /* in the sandbox; 0 if it is gone */
    uint64_t size;
    fp_version base;         /* the host's, when the sandbox first changed it */
    uint32_t kept;           /* the number of the copy of that, or 0 */
    const fp_id *layer;      /* holds the sandbox's version */
    const fp_id *base_layer; /* holds the copy; NULL in one record that takes it from those below */
    uint32_t content;        /* in a comparison: if not 0, the version is that copy in `layer` */
} fp_change;

/* The mode that it would have on the host, where FIFOs and sockets never arrive. */
mode_t fp_change_result(const fp_change *change);

/* 'A', 'M' or 'D' for a file or link that differs from the host's, else 0. */
char fp_change_status(const fp_change *change);

/* Adds a change to `count`, or with a `weight` of -1 takes it out. */
void fp_change_tally(const fp_change *change, int weight, fp_change_count *count);

/* Where its content and the copy of its base lie in the folder of layers. */
char *fp_change_location(const fp_change *change);
char *fp_change_base_location(const fp_change *change);

/* Makes `layer` the keeper of its base, with a hard link to any copy. Returns -1 with errno set. */
int fp_change_carry_base(fp_change *change, const fp_id *layer, uint32_t number);

/* Orders anything that starts with an fp_change. */
int fp_change_compare(const void *a, const void *b);

typedef struct fp_changelog fp_changelog;

/* Sorts `changes` and writes them. `count` is for the whole stack up to this layer. */
int fp_changelog_write(const fp_id *layer, GArray *changes, const fp_change_count *count,
                       fp_error *err);

/* The same for a frozen project: it records the whole tree, and nothing shows through it. */
int fp_changelog_write_import(const fp_id *layer, GArray *changes, fp_error *err);

/* Says that the layer is on disk, once this mark is too. Returns -1 with errno set. */
int fp_layer_mark_synced(const fp_id *layer);
bool fp_layer_is_marked_synced(const fp_id *layer);

/* Refuses a layer that may be torn. */
fp_changelog *fp_changelog_open(const fp_id *layer, fp_error *err);
void fp_changelog_free(fp_changelog *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_changelog, fp_changelog_free)

bool fp_changelog_is_import(const fp_changelog *record);
size_t fp_changelog_length(const fp_changelog *record);
fp_change fp_changelog_at(const fp_changelog *record, size_t position);

/* The position of the first change whose key does not sort before `key`. */
size_t fp_changelog_seek(const fp_changelog *record, const char *key);
