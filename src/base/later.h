/* Work that a caller should not wait for, such as tearing a sandbox down or refilling the pool. */
#pragma once

/* Queues it on this thread. */
void fp_later(void (*work)(void *context), void *context);

/* A front calls this once it has answered. */
void fp_later_run(void);
