/*
 * The only code that writes to a project. New entries are made in a staging folder at the top of
 * their tree, each in a slot named after its operation's number. Every operation is then one
 * rename between a slot and its place, so whatever it displaces can be examined and put back.
 * A new folder is built whole in its slot.
 */
#pragma once

#include "store/apply/journal.h"

typedef struct {
    fp_apply_journal *journal;
    char name[48];
    int roots[FP_TREE_COUNT];
    int folders[FP_TREE_COUNT]; /* -1 while there is none */
} fp_staging;

/* Opens the journal's trees, and its staging folders if they exist. */
int fp_staging_open(fp_staging *staging, fp_apply_journal *journal, fp_error *err);
void fp_staging_close(fp_staging *staging);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_staging, fp_staging_close)

/* Writes each new entry durably, and notes its version in the journal's operations. */
int fp_staging_fill(fp_staging *staging, fp_error *err);

/* Carries the operations out. An edit on the host since they were planned is a conflict. */
int fp_staging_move(fp_staging *staging, fp_error *err);

/* Takes back those that happened, however far the move or an earlier undo got. */
int fp_staging_undo(fp_staging *staging, fp_error *err);

/*
 * Removes the staging folders. If one still holds something of the user's, because they changed
 * its place again, it stays under the name `forkpen-rescued-ID`.
 */
int fp_staging_discard(fp_staging *staging, fp_error *err);
