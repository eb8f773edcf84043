/* Threads for work that outlasts a call, such as a job. */
#pragma once

#include "base/error.h"

/* When `work` returns, the thread runs what it left for later, and ends. */
int fp_thread_start(void (*work)(void *context), void *context, fp_error *err);

/* Returns once all of them have ended. */
void fp_threads_await(void);
