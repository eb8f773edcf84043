/*
 * What an apply did: each path before and after it. It lies in the layer that the apply left the
 * sandbox with, so it is written, kept and freed along with that step.
 */
#pragma once

#include "store/apply/revision.h"

typedef struct {
    const char *key;
    fp_state_of_entry before, after;
    bool written; /* else the host was that way already */
    bool secret;  /* the sandbox may see neither */
} fp_applied;

typedef struct {
    int64_t step;    /* whose state was applied */
    GArray *entries; /* of fp_applied, sorted */
    GStringChunk *text;
} fp_receipt;

fp_receipt *fp_receipt_new(int64_t step);
void fp_receipt_free(fp_receipt *receipt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_receipt, fp_receipt_free)

/* Lists the revision's chosen changes. */
void fp_receipt_fill(fp_receipt *receipt, const fp_revision *revision);

/* Writes it into `layer`, and moves the revision's files there. */
int fp_receipt_save(const fp_receipt *receipt, const fp_revision *revision, const fp_id *layer,
                    fp_error *err);

/* The layer that a revert leaves has none. */
bool fp_receipt_exists(const fp_id *layer);
fp_receipt *fp_receipt_load(const fp_id *layer, fp_error *err);

/* One that was loaded needs this before its entries are used: the layers of its step. */
void fp_receipt_locate(fp_receipt *receipt, const fp_files *applied);

/* Makes it the receipt of its own reversal. */
void fp_receipt_invert(fp_receipt *receipt);

/* Adds what it wrote to an empty revision, as chosen changes. */
int fp_receipt_replay(const fp_receipt *receipt, fp_revision *revision, fp_error *err);

/*
 * Moves the revision's changes that were based on the host as it was before onto the host as it is
 * after. With `keeps_view`, a path that had no change gets one that leaves it as it was before.
 */
int fp_receipt_rebase(const fp_receipt *receipt, fp_revision *revision, bool keeps_view,
                      fp_error *err);
