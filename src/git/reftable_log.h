/* Merges reflogs in the reftable format, by the rules for those in files. */
#pragma once

#include "git/reftable.h"

typedef struct {
    const fp_reftable *ours, *theirs;
    uint64_t parted;    /* the last update that both sides have */
    bool ours_is_whole; /* else a missing entry may just lie in a missing table */
} fp_reftable_sides;

/* One side's log of `name`, as git/refs.h takes it. */
GString *fp_reftable_log_text(const fp_reftable *side, const char *name);

GString *fp_reftable_log_merge(const fp_reftable_sides *sides, const char *name);

/* Adds to `table` what makes that side's log of `name` read `text`, or with NULL removes it. */
void fp_reftable_log_replace(const fp_reftable *side, const char *name, const GString *text,
                             fp_reftable_changes *table);
