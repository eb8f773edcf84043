/*
 * Turns a stream to a remote shell into one to forkpen-far. The program travels over that same
 * stream, once for each machine, so the far end needs only a POSIX shell and its usual utilities.
 */
#pragma once

#include "base/error.h"

/* For `sh -c`. It is one line with no quote that a login shell, of whatever kind, would alter. */
extern const char fp_bootstrap_script[];

/* On success the next byte is forkpen-far's. A stream that ended is FP_UNAVAILABLE with EPIPE. */
int fp_bootstrap(int stream, const char *folder, fp_error *err);

/*
 * Skips what a login prints, up to a line that starts with "forkpen: ", and returns the rest of it.
 * Fails as above.
 */
char *fp_bootstrap_hear(int stream, gint64 deadline, fp_error *err);

/* All of it, unless the stream ends or the server is leaving. Returns -1 with errno set. */
int fp_bootstrap_say(int stream, const void *data, size_t size, gint64 deadline);
