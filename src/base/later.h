/* Work that a caller should not wait for, such as tearing a sandbox down or refilling the pool. */
#pragma once

#include "base/id.h"

/* Queues it on this thread. */
void fp_later(void (*work)(void *context), void *context);

/* Removes a tree that nothing uses, since freeing one file's blocks can take milliseconds. */
void fp_later_remove(int dir, const fp_id *name);

/* A front calls this once it has answered. */
void fp_later_run(void);

/* Or this, on a thread that has the next call to answer. */
void fp_later_hand_off(void);
