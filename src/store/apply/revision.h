/*
 * Edits a selection: gives its changes another content or base, adds some, and lets go of others.
 * What is new lies in a scratch layer, which goes with the revision.
 */
#pragma once

#include "store/review/selection.h"

typedef struct {
    fp_selection *selection;
    fp_id layer;
    GStringChunk *keys;
    GHashTable *added; /* keys to the candidates that are not yet in the selection */
    uint32_t copies;
    bool edited;
    bool borrows; /* the layers that locations name outlive it, so it need not link to them */
    int errnum;   /* of the first edit that failed; fp_revision_finish reports it */
} fp_revision;

/* Borrows the selection, whose edited changes are of no use once the revision is freed. */
fp_revision *fp_revision_new(fp_selection *selection);
void fp_revision_free(fp_revision *revision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_revision, fp_revision_free)

/* The candidate at `key`, added as no change if there is none. It may move at fp_revision_finish.
 */
fp_candidate *fp_revision_entry(fp_revision *revision, const char *key);

/* Makes it no change, so that the path follows the host. */
void fp_revision_drop(fp_revision *revision, fp_candidate *entry);

/* One state of an entry. One of the last three gives a file's or link's bytes. */
typedef struct {
    fp_version version; /* at least the mode; 0 if it is absent */
    const GString *text;
    const char *location; /* in the folder of layers */
    const int *fd;
} fp_state_of_entry;

void fp_revision_set_content(fp_revision *revision, fp_candidate *entry,
                             const fp_state_of_entry *state);

/* Also ends any doubt. Without bytes, only that very version will pass for the base. */
void fp_revision_set_base(fp_revision *revision, fp_candidate *entry,
                          const fp_state_of_entry *state);

/* Copies the host's entry as the base, if it is still that and can be read. */
void fp_revision_keep_base(fp_revision *revision, fp_candidate *entry);

/* Sorts the additions in, and gives each change the folders that it needs. */
int fp_revision_finish(fp_revision *revision, fp_error *err);
