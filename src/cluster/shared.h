/* Keeps the tables of tables.h alike on all members, through one document. Safe on any thread. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Takes in the cluster's, which win over what the state folder has. */
int fp_shared_open(fp_error *err);

/* Takes in what others have changed. */
int fp_shared_pull(fp_error *err);

/* That, and writes what has changed here. If it fails, the next pull tries again. */
int fp_shared_push(fp_error *err);

/*
 * Before a row is added for a tenant, or for the administrator if that is NULL. A document that
 * could not be written would keep this member from hearing any news.
 */
int fp_shared_require_room(const char *tenant, size_t bytes, fp_error *err);

/* Fails if this member has been cut off for so long that it may have missed a revocation. */
int fp_shared_require_recent(fp_error *err);
