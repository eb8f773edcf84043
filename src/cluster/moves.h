/* Sandboxes that leave this member or come to it. Only files move, never processes. */
#pragma once

#include <stdbool.h>

#include "cluster/documents.h"

/*
 * Stops every sandbox, saves it in the bucket and offers it to the others. One that nobody takes
 * stays *parked*. A failure is that of the first that could not be saved.
 */
int fp_moves_park_all(unsigned *saved, fp_error *err);

/* Takes one that is on its way, unless a member that is alive has claimed it. */
int fp_moves_adopt(const char *sandbox, fp_error *err);

/* For one thread only. */
void fp_moves_adopt_parked(bool (*must_stop)(void));

/* Brings back one that was lost: as of a snapshot's archive, or if that is NULL with no files. */
int fp_moves_revive(fp_document *entry, const char *archive, fp_error *err);

/* Whether it is taking parked sandboxes now, and so may be about to have a task that it lacks. */
bool fp_moves_are_arriving(void);
