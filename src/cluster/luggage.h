/*
 * What goes with a sandbox that moves, but into no snapshot: its tasks, and its episode. They
 * follow its export in the same file, as archives of their own, and the facts say where each
 * begins.
 */
#pragma once

#include "cluster/archives.h"

/* The tasks must have been suspended. */
int fp_luggage_pack(const fp_id *sandbox, fp_archive *archive, fp_error *err);

/* For a sandbox that has just been loaded from the archive. It starts no task. */
int fp_luggage_unpack(const fp_id *sandbox, fp_archive *archive, fp_error *err);
