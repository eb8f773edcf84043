/* One repository's files as they were, as the sandbox has them, and as the host has them now. */
#pragma once

#include "store/reconcile.h"
#include "store/repository.h"

/* Each text is NULL where there is no file. */
typedef struct {
    char *key;
    fp_candidate *entry;           /* NULL unless the sandbox's change to it is chosen */
    GString *base, *ours, *theirs; /* without an entry, the first two are not read */
    fp_version host;
    bool base_known;
} fp_sides;

fp_sides fp_sides_read(const fp_revision *revision, const char *folder, const char *name);
void fp_sides_clear(fp_sides *sides);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_sides, fp_sides_clear)

bool fp_same_text(const GString *a, const GString *b);

/* Makes `text` the file's content, or with NULL removes it, based on what was read of the host. */
void fp_sides_write(fp_revision *revision, const fp_sides *sides, const GString *text);

/* The host's version stays. */
void fp_sides_yield(fp_revision *revision, const fp_sides *sides);

/* The chosen changes under a folder, as fp_selection_next_under gives them. */
fp_candidate *fp_next_chosen(const fp_revision *revision, const char *folder, size_t *position);
