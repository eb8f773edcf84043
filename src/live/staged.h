/*
 * A sandbox that has staged something has an index of its own, while its branch still follows the
 * host. Left as it was, that index would make its next commit take back all that the host
 * committed.
 */
#pragma once

#include "live/live.h"

/* Merges the host's index into the sandbox's, as a step, if that has fallen behind. */
int fp_staged_follow_host(fp_sandbox *held, fp_error *err);
