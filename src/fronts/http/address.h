/* Where the listener listens, and the names by which it may be called. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Binds "HOST:PORT", "[V6]:PORT" or "PORT". Gives the socket, and "HOST:PORT" as it was bound. */
int fp_http_listen(const char *address, char **authority, fp_error *err);

/*
 * A page can point a name of its own at this machine, but not an address or `localhost`. So those,
 * and the names in `allowed`, are all that a Host header may hold.
 */
bool fp_http_host_is_allowed(const char *host_header, const char *const *allowed);

/* Whether an Origin header names the site that the Host header does. */
bool fp_http_is_same_origin(const char *origin, const char *host_header);
