/*
 * A thread for each connection. A few wait in accept, so that a call starts on the thread that the
 * kernel woke for it, and a call that blocks holds up no other.
 */
#pragma once

#include "fronts/cli/connection.h"

/* Serves `first`, and all who connect from now on. */
void fp_workers_start(int listener, fp_connection *first);

/* If no call has run for this long, admits no more and returns true. */
bool fp_workers_close_if_idle(gint64 idle_us);

/* Admits no more calls, and returns when those under way have ended. */
void fp_workers_stop(void);
