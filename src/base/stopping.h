/* Asking the server to leave. Its main thread waits for the same signal that `kill` would send. */
#pragma once

#include <stdbool.h>

void fp_stopping_request(void);

/* Readable once the server is leaving, for calls that would otherwise never end. */
int fp_stopping_fd(void);
void fp_stopping_announce(void);

/* Whether it was this thread's call that asked. */
bool fp_stopping_asked_here(void);
