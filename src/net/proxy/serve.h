/* What becomes of a connection, by where it came in. Each returns when it is over. */
#pragma once

#include "net/egress.h"
#include "net/io/http.h"

/* At the proxy's port: HTTP, CONNECT or SOCKS5. */
void fp_serve_proxy(fp_passage *passage, fp_stream *client, const fp_destination *unused);
void fp_serve_socks(fp_passage *passage, fp_stream *client);

/* A request there may be a tool call, which a front answers. Set it before any sandbox starts. */
typedef void fp_call_server(fp_passage *passage, fp_stream *client, fp_http *request);
void fp_proxy_set_call_server(fp_call_server *serve);

/* At a port inside that stands for the same one of the host's loopback. */
void fp_serve_forwarded(fp_passage *passage, fp_stream *client, const fp_destination *to);

/* At a port of the host that stands for one inside. */
void fp_serve_published(fp_passage *passage, fp_stream *client, const fp_destination *to);
