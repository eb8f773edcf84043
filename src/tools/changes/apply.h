#pragma once

#include "base/error.h"

/*
 * Completes or rolls back each apply that a crash cut short. Call it when the server starts, before
 * unreferenced layers are swept. A failure is worth a line in the log, and no reason to stop.
 */
int fp_recover_applies(fp_error *err);

/* Call it now and then: it ends an apply that a full disk left unfinished, once there is room. */
void fp_retry_applies(void);
