/* Between the rows of the queue and the threads that wait on them. */
#pragma once

#include "approvals/approvals.h"

fp_approval_state fp_approval_state_of(const char *id);

/* Has every waiter look again. */
void fp_approvals_wake(void);
