#include "net/peer.h"

fp_peer *fp_peer_new(const fp_destination *to)
{
    return g_memdup2(&(fp_peer){ *to }, sizeof(fp_peer));
}

void fp_peer_free(fp_peer *peer)
{
    g_clear_pointer(&peer->stream, fp_stream_free);
    g_clear_pointer(&peer->proxy_mask, fp_mask_free);
    g_clear_pointer(&peer->mask, fp_mask_free);
    g_free(peer->proxy_authorization);
    g_free(peer);
}

void fp_peer_set_proxy(fp_peer *peer, const char *authorization)
{
    peer->is_proxy = true;
    if (!authorization)
        return;
    peer->proxy_authorization = g_strdup(authorization);
    peer->proxy_mask = fp_mask_new();
    fp_mask_add(peer->proxy_mask, strchr(authorization, ' ') + 1, "[redacted]");
}

void fp_peer_aim(const fp_peer *peer, fp_http *request, const fp_url *url)
{
    fp_http_aim(request, url, peer->is_proxy);
    fp_http_set(request, "Proxy-Authorization", peer->proxy_authorization);
}

static fp_mask *mask_for(const fp_peer *peer, const fp_http *response)
{
    return peer->mask ? peer->mask : response->status >= 400 ? peer->proxy_mask : NULL;
}

bool fp_peer_masks(const fp_peer *peer, const fp_http *response)
{
    return mask_for(peer, response) != NULL;
}

/* Why an echo could not be seen in it, or NULL. */
static const char *obscurity_of(const fp_http *response)
{
    const char *coding = fp_http_get(response, "Content-Encoding");
    if (coding && response->framing != FP_BODY_NONE &&
        (g_ascii_strcasecmp(coding, "identity") != 0 ||
         fp_http_count(response, "Content-Encoding") > 1))
        return "compressed";
    return response->status == 206 ? "partial" : response->status == 101 ? "not HTTP" : NULL;
}

static void mask_head(fp_mask *mask, fp_http *response)
{
    fp_mask_apply(mask, response->line, true);
    for (guint i = 0; i < response->fields->len; i++) {
        const fp_http_field *field = &g_array_index(response->fields, fp_http_field, i);
        fp_mask_apply(mask, field->name, true);
        fp_mask_apply(mask, field->value, true);
    }
}

fp_http *fp_peer_read_response(fp_peer *peer, const char *method, fp_error *err)
{
    g_autoptr(fp_http) response = fp_http_read_response(peer->stream, method, err);
    if (!response)
        return NULL;
    if (peer->is_proxy && response->status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED) {
        fp_error_set(err, FP_UNAVAILABLE, "the upstream proxy wants other credentials");
        return NULL;
    }
    if (peer->mask && obscurity_of(response)) {
        fp_error_set(err, FP_DENIED,
                     "the response of %s is %s, so it cannot be searched for an echo of a secret",
                     peer->to.host, obscurity_of(response));
        return NULL;
    }
    if (fp_peer_masks(peer, response))
        mask_head(mask_for(peer, response), response);
    return g_steal_pointer(&response);
}

int fp_peer_read_body(fp_peer *peer, fp_http *response, GString *piece)
{
    int more = fp_http_read_body(response, peer->stream, g_string_truncate(piece, 0));
    if (more >= 0 && fp_peer_masks(peer, response))
        fp_mask_apply(mask_for(peer, response), piece, !more);
    return more;
}
