/* A connection that fp_dial made, and requests over it. */
#pragma once

#include "net/io/http.h"
#include "net/secrets/mask.h"

typedef struct {
    fp_destination to;
    fp_stream *stream;
    bool is_inside; /* it leads to the sandbox's own loopback */
    bool is_proxy;  /* it leads to the upstream proxy, which takes whole URLs */
    char *proxy_authorization;
    fp_mask *proxy_mask; /* a proxy's error page may quote the request */
    fp_mask *mask;       /* of the secrets, for the response under way; or NULL */
} fp_peer;

fp_peer *fp_peer_new(const fp_destination *to);
void fp_peer_free(fp_peer *peer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fp_peer, fp_peer_free)

void fp_peer_set_proxy(fp_peer *peer, const char *authorization);

/* Gives a request the target and the fields that this peer needs. */
void fp_peer_aim(const fp_peer *peer, fp_http *request, const fp_url *url);

/* As in net/io/http.h, with whatever the sandbox must not see taken out. */
fp_http *fp_peer_read_response(fp_peer *peer, const char *method, fp_error *err);
int fp_peer_read_body(fp_peer *peer, fp_http *response, GString *piece);

/* Whether that can change the length of this response's body. */
bool fp_peer_masks(const fp_peer *peer, const fp_http *response);
