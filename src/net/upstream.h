/* The company proxy that the creator of a sandbox had in its variables. */
#pragma once

#include "net/io/http.h"

/* The names of the variables that this reads, NULL-terminated. */
extern const char *const fp_upstream_variables[];

typedef struct {
    fp_destination at;
    char *authorization; /* the value for Proxy-Authorization, or NULL */
} fp_upstream;

void fp_upstream_clear(fp_upstream *upstream);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fp_upstream, fp_upstream_clear)

/* 1 if the destination is reached through a proxy, 0 if directly, -1 if the variable is unusable.
 */
int fp_upstream_choose(char **variables, const fp_destination *to, bool is_plain_http,
                       fp_upstream *upstream, fp_error *err);

/* On a connection to the proxy, asks for a tunnel. */
int fp_upstream_tunnel(const fp_upstream *upstream, fp_stream *proxy, const fp_destination *to,
                       fp_error *err);
