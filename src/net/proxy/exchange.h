/* One request from a sandbox, and its answer. */
#pragma once

#include "net/egress.h"
#include "net/peer.h"

/* A client must get to the point within this time. */
void fp_expect_promptly(fp_passage *passage);

/* From here on a transfer may take any time, as long as it does not stall. */
void fp_expect_progress(fp_passage *passage);

/* Waits on a connection that is kept alive. False once the client, or `peer` if given, has left. */
bool fp_exchange_await(fp_passage *passage, fp_stream *client, const fp_peer *peer);

/* The next request. If it is unfit, that is recorded and answered. */
fp_http *fp_exchange_receive(fp_passage *passage, fp_stream *client);

/* Passes the request on and the answer back. Returns whether both connections can go on. */
bool fp_exchange(fp_passage *passage, fp_stream *client, fp_peer *peer, fp_http *request);

/* Answers with the error, after which the connection is to be closed. */
void fp_exchange_refuse(fp_passage *passage, fp_stream *client, const fp_error *failure);

/* The same for one that has no row yet. `to` may be NULL. */
void fp_exchange_reject(fp_passage *passage, fp_stream *client, const fp_destination *to,
                        const fp_error *failure);

/* The same answer as text. */
char *fp_refusal_text(unsigned status, const char *message);
