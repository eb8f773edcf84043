/* Changing when a sandbox's time is up, and what happens then. */
#pragma once

#include "sandbox/sandbox.h"

/* `expires_us` is 0 for never. One that `stops` is then stopped and kept, with no time to live. */
int fp_sandbox_set_expiry(fp_sandbox *held, int64_t expires_us, bool stops, fp_error *err);

void fp_sandboxes_stop_expired(void);
