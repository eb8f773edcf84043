/* Work that a caller should not wait for, such as tearing a sandbox down or refilling the pool. */
#pragma once

/* Queues it on this thread. */
void fp_later(void (*work)(void *context), void *context);

/* A front calls this once it has answered. */
void fp_later_run(void);

/* Or this, on a thread that has the next call to answer. */
void fp_later_hand_off(void);
